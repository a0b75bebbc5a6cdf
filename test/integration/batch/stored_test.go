//go:build integration && linux

package batch_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// stored returns every file below one of the site's outputs, hidden ones too, but for those that vanish meanwhile.
func (s *site) stored(dir string) map[string][]byte {
	if s.inStore {
		return s.storedObjects(s.prefix() + dir)
	}
	files := map[string][]byte{}
	root := os.DirFS(filepath.Join(s.dir, dir))
	s.ok(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(root, name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return files
}

func (s *site) storedObjects(prefix string) map[string][]byte {
	files := map[string][]byte{}
	input := &s3.ListObjectsV2Input{Bucket: new(bucket), Prefix: &prefix}
	listing := must(store.Client.ListObjectsV2(s.Context(), input))
	for _, listed := range listing.Contents {
		object, err := store.Client.GetObject(s.Context(), &s3.GetObjectInput{Bucket: new(bucket), Key: listed.Key})
		if _, isGone := errors.AsType[*types.NoSuchKey](err); isGone {
			continue
		}
		s.ok(err)
		files[strings.TrimPrefix(*listed.Key, prefix)] = must(io.ReadAll(object.Body))
		s.ok(object.Body.Close())
	}
	return files
}

// restore puts what [site.stored] returned below another of the site's outputs.
func (s *site) restore(dir string, files map[string][]byte) {
	for name, content := range files {
		if !s.inStore {
			s.write(dir+name, string(content))
			continue
		}
		must(store.Client.PutObject(s.Context(), &s3.PutObjectInput{
			Bucket: new(bucket), Key: new(s.prefix() + dir + name), Body: bytes.NewReader(content),
		}))
	}
}
