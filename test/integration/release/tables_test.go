//go:build integration && linux

package release_test

import (
	"strings"
	"testing"
)

func TestAConvertedDirectory(t *testing.T) {
	for _, root := range []string{"lake", "s3://lake/converted"} {
		t.Run(root, func(t *testing.T) {
			s := newSite(t)
			job := s.job("landing/*.csv", root)
			s.land(orders(1))
			s.run(released, "run", job)
			s.run(today, "table", "convert", root+"/orders/")
			s.wantStatus(job, "skipped")

			// The release would replace the source by deleting files that the table needs.
			s.land(orders(2))
			output, err := s.command(released, "run", job).CombinedOutput()
			if err == nil || !strings.Contains(string(output), "upgrade") {
				t.Fatalf("the release was not stopped: %v\n%s", err, output)
			}
			s.wantOrders(root, 1)

			s.wantStatus(job, "replaced")
			s.wantOrders(root, 2)
		})
	}
}
