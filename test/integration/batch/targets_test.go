//go:build integration && linux

package batch_test

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const bucket = "lake"

// A targetKind is what a site's jobs write, and where.
type targetKind struct {
	name             string
	isTable, inStore bool
}

var (
	directoryOnDisk  = targetKind{name: "directory on disk"}
	directoryInStore = targetKind{name: "directory on SeaweedFS", inStore: true}
	tableOnDisk      = targetKind{name: "table on disk", isTable: true}
	tableInStore     = targetKind{name: "table on SeaweedFS", isTable: true, inStore: true}
)

// prefix is the part of the bucket that only this site uses.
func (s *site) prefix() string { return filepath.Base(filepath.Dir(s.dir)) + "/" }

// at returns the location of a name among the site's outputs.
func (s *site) at(name string) string {
	if s.inStore {
		return "s3://" + bucket + "/" + s.prefix() + name
	}
	return name
}

// count returns how many of the site's outputs match a glob.
func (s *site) count(pattern string) (n int) {
	if !s.inStore {
		return len(must(filepath.Glob(filepath.Join(s.dir, pattern))))
	}
	pattern = s.prefix() + pattern
	fixed, _, _ := strings.Cut(pattern, "*")
	pages := s3.NewListObjectsV2Paginator(store.Client, &s3.ListObjectsV2Input{Bucket: new(bucket), Prefix: &fixed})
	for pages.HasMorePages() {
		for _, object := range must(pages.NextPage(s.Context())).Contents {
			if must(path.Match(pattern, *object.Key)) {
				n++
			}
		}
	}
	return n
}
