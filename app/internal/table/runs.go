package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/ports"
)

// sourcesTag is a file's tag in the log: "id:rows" for each run, with commas between.
const sourcesTag = "holonomy.sources"

// A run is neighbouring rows of a file that came from one source of a job, or from none.
type run struct {
	source string
	rows   int64
}

// runs cover a file's rows in order, so that a source can be replaced after its files were merged.
type runs []run

// runsOf returns nil for a file that no job has loaded.
func runsOf(add *delta.Add) (list runs, err error) {
	text := add.Tags[sourcesTag]
	if text == "" {
		return nil, nil
	}
	for item := range strings.SplitSeq(text, ",") {
		source, count, _ := strings.Cut(item, ":")
		rows, err := strconv.ParseInt(count, 10, 47)
		if err != nil || rows < 0 {
			return nil, ports.Errorf(ports.ErrCorrupt, "the log's note of the sources of %s is damaged", add.Path)
		}
		list = append(list, run{source, rows})
	}
	return list, nil
}

func (list runs) tags() map[string]string {
	if !slices.ContainsFunc(list, func(r run) bool { return r.source != "" }) {
		return nil
	}
	items := make([]string, len(list))
	for i, r := range list {
		items[i] = r.source + ":" + strconv.FormatInt(r.rows, 10)
	}
	return map[string]string{sourcesTag: strings.Join(items, ",")}
}

func (list runs) rows() (n int64) {
	for _, r := range list {
		n += r.rows
	}
	return n
}

// rangesOf returns the rows of some sources.
func (list runs) rangesOf(sources map[string]bool) (ranges []rewrite.Range) {
	var start int64
	for _, r := range list {
		if sources[r.source] && r.rows > 0 {
			ranges = append(ranges, rewrite.Range{Start: start, End: start + r.rows})
		}
		start += r.rows
	}
	return ranges
}

// without returns the runs that are left once some rising ranges of rows are gone.
func (list runs) without(dropped []rewrite.Range) (left runs) {
	var start int64
	for _, r := range list {
		end := start + r.rows
		for len(dropped) > 0 && dropped[0].Start < end {
			r.rows -= min(dropped[0].End, end) - max(dropped[0].Start, start)
			if dropped[0].End > end {
				break
			}
			dropped = dropped[1:]
		}
		if r.rows > 0 {
			left = append(left, r)
		}
		start = end
	}
	return left
}

// RowsBySource counts the rows that each source of a job has in the table now.
func (t *Table) RowsBySource() (map[string]int64, error) {
	rows := map[string]int64{}
	for _, add := range t.State.Files {
		list, err := runsOf(add)
		if err != nil {
			return nil, err
		}
		for _, r := range list {
			rows[r.source] += r.rows
		}
	}
	return rows, nil
}

func errOtherRows(name string) error {
	return ports.Errorf(ports.ErrCorrupt, "%s has other rows than the table's log says", name)
}
