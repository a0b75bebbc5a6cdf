package batch_test

import (
	"bytes"
	"errors"
	"os"
	"testing"
)

// The load has a record of format 2, and its bad row is still staged. Never rewrite it.
func TestGoldenStateWithBadRows(t *testing.T) {
	s := newSite(t)
	s.job.Quarantine = "bad"
	s.ok(os.CopyFS(s.job.Dir, os.DirFS("testdata/format2")))
	staged := must(os.ReadFile(s.only("bad/_holonomy/staging/*/*-bad")))
	s.runs("resumed 1+1;")
	s.runs("skipped 1+1;")
	s.has(1)
	if final := must(os.ReadFile(s.only("bad/part-*.parquet"))); !bytes.Equal(final, staged) {
		t.Error("the quarantine has another file than the one that was staged")
	}
}

// The record of format 3 marks a directory that has become a table. Never rewrite it.
func TestGoldenMarkOfATable(t *testing.T) {
	s := newSite(t)
	s.ok(os.CopyFS(s.job.Dir, os.DirFS("testdata/format1")))
	s.ok(os.CopyFS(s.job.Dir, os.DirFS("testdata/format3")))
	s.fails(errors.ErrUnsupported, "whose log is missing")
}
