//go:build integration && linux

package batch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const dataFiles = "/orders/country=*/part-*.parquet"

func (s *site) vacuum(root string) {
	s.Helper()
	s.run(0, "holonomy", "table", "vacuum", s.at(root+"/orders/"), "--older-than", "0s")
}

func TestReplaceAfterCompactAndVacuum(t *testing.T) {
	const sources, partitions = 10, 5
	for _, kind := range []targetKind{tableOnDisk, tableInStore} {
		t.Run(kind.name, func(t *testing.T) {
			s := newSite(t, kind)
			s.land(0, sources)
			job := s.job("landing/*.csv", "merged", "on_change: replace")
			s.run(0, "holonomy", "run", job)
			// The second round replaces a source again, once the rows of the first are merged too.
			for round, changed := range [][]int{{0, 4, 9}, {4, 5}} {
				s.run(0, "holonomy", "table", "compact", s.at("merged/orders/"))
				s.vacuum("merged")
				if n := s.count("merged" + dataFiles); n != partitions {
					t.Fatalf("%d data files are left, want one in each of %d partitions", n, partitions)
				}
				for _, n := range changed {
					s.write(fmt.Sprintf("landing/%03d.csv", n), orders(100*(round+1)+n))
				}
				s.run(0, "holonomy", "run", job)

				fresh := fmt.Sprint("fresh", round)
				s.run(0, "holonomy", "run", s.job("landing/*.csv", fresh))
				s.sameRows("merged", s.rows(fresh, sources))
			}
		})
	}
}

func TestAReaderSeesOnlyWholeVersions(t *testing.T) {
	const sources = 6
	for _, kind := range []targetKind{tableOnDisk, tableInStore} {
		t.Run(kind.name, func(t *testing.T) {
			s := newSite(t, kind)
			sorted := func() []string { return slices.Sorted(slices.Values(s.read("lake/orders/"))) }
			s.land(0, sources)
			job := s.job("landing/*.csv", "lake", "on_change: replace")
			s.run(0, "holonomy", "run", job)
			loaded := fmt.Sprint(s.count("lake/orders/_delta_log/0*.json") - 1)
			s.write("landing/002.csv", orders(102))

			for _, change := range [][]string{
				{"run", job},
				{"table", "compact", s.at("lake/orders/")},
				{"table", "restore", s.at("lake/orders/"), "--to-version", loaded},
			} {
				before := sorted()
				p := s.start("holonomy", change...)
				seen := [][]string{sorted()}
				for p.running() {
					seen = append(seen, sorted())
				}
				s.expect(0, p)
				after := sorted()
				for _, rows := range seen {
					if !slices.Equal(rows, before) && !slices.Equal(rows, after) {
						t.Errorf("a read during %q gave %d rows of no version", strings.Join(change, " "), len(rows))
					}
				}
			}
		})
	}
}
