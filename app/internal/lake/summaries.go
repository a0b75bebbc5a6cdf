package lake

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

const summaryName = "_metadata"

// Summarizes reports whether one of [Dataset.Summaries] may tell of a file, or of a directory's files.
func Summarizes(summary, at ports.Location) bool {
	dir := strings.TrimSuffix(summary.Path, summaryName)
	return summary.Scheme == at.Scheme && summary.Host == at.Host && strings.HasPrefix(at.Path, dir)
}

// addSummariesAbove is for one file or one partition, whose summary is outside what was listed.
func (f Finder) addSummariesAbove(ctx context.Context, d *Dataset) error {
	for _, root := range rootsOf(d.listed) {
		at := root.Join(summaryName)
		if at == d.listed || slices.Contains(d.Summaries, at) {
			continue
		}
		_, err := f.Objects.Open(ctx, at)
		if err == nil {
			d.Summaries = append(d.Summaries, at)
		} else if !isOutOfReach(err) {
			return err
		}
	}
	return nil
}

// isOutOfReach is for a place that the caller did not name, and so need not be allowed to see.
func isOutOfReach(err error) bool {
	return errors.Is(err, ports.ErrNotFound) || errors.Is(err, ports.ErrDenied) || errors.Is(err, ports.ErrInvalid)
}
