package parquet

import (
	"bytes"
	"math/bits"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
)

// A pageRun is some data pages that follow one another. With none, it is the dictionary.
type pageRun struct {
	Piece
	first, end int // the numbers of its first page, and of the one after its last
}

// Narrow leaves out the pages that have none of some rows, if the offset index is set. Pages are left out only
// where that saves at least leastGap bytes in one stretch. It must be called before the chunk is fetched.
func (c *Chunk) Narrow(rows Rows, leastGap int64) {
	if c.locations == nil {
		return
	}
	var runs []*pageRun
	// reached is the first page that is in no run yet.
	reached, reachedOffset := 0, c.locations[0].Offset
	for i, page := range c.locations {
		own := c.rowsOfPage(i)
		for len(rows) > 0 && rows[0].End <= own.Start {
			rows = rows[1:]
		}
		isWanted := len(rows) > 0 && rows[0].Start < own.End
		isNearEnd := i == len(c.locations)-1 && c.Offset+c.Length-reachedOffset < leastGap
		if !isWanted && !isNearEnd {
			continue
		}
		switch {
		case i > reached && page.Offset-reachedOffset >= leastGap:
			runs = append(runs, &pageRun{Piece: Piece{Offset: page.Offset}, first: i})
		case runs == nil:
			runs = append(runs, &pageRun{Piece: Piece{Offset: reachedOffset}})
		}
		reached, reachedOffset = i+1, page.Offset+int64(page.Size)
		last := runs[len(runs)-1]
		last.end, last.Length = reached, reachedOffset-last.Offset
	}
	if len(runs) == 0 || runs[0].end-runs[0].first == len(c.locations) {
		c.runs = nil
		return
	}
	if length := c.locations[0].Offset - c.Offset; length > 0 {
		runs = append([]*pageRun{{Piece: Piece{Offset: c.Offset, Length: length}}}, runs...)
	}
	c.runs = runs
}

// Pieces returns what is to be fetched of the chunk.
func (c *Chunk) Pieces() (pieces []*Piece) {
	if c.runs == nil {
		return []*Piece{&c.Piece}
	}
	for _, run := range c.runs {
		pieces = append(pieces, &run.Piece)
	}
	return pieces
}

var errOffsetIndex = corrupt("its page index is damaged: it does not fit the pages")

// nextRun leaves the rest of the current run unread.
func (r *chunkReader) nextRun() {
	run := r.runs[0]
	r.run, r.runs = run, r.runs[1:]
	part := *r.pages.Chunk
	part.Piece = run.Piece
	part.at.page = run.first
	isShared := r.pages.isShared
	if !isShared {
		run.Data = nil
	}
	r.pages = newPageReader(&part, r.pages.fetch)
	r.pages.isShared = isShared
	r.left, r.ahead = 0, nil
	r.row = part.locations[run.first].FirstRow
}

// endsRun reports whether the chunk is narrowed, and the current run has no more pages.
func (r *chunkReader) endsRun() bool { return r.run != nil && r.pages.left() == 0 }

// seek passes over the rows before one, at most step at a time. The dictionary must have been read.
func (r *chunkReader) seek(row, step int64) error {
	for len(r.runs) > 0 && r.pages.locations[r.runs[0].first].FirstRow <= row {
		r.nextRun()
	}
	r.wanted = row
	for r.row < row {
		if r.values.leaf.node.rep == 0 && int64(r.left) <= row-r.row {
			r.row += int64(r.left)
			r.left = 0
			if err := r.advance(); err != nil {
				return err
			}
		}
		rows := min(step, row-r.row)
		if r.values.leaf.node.rep == 0 && r.left > 0 {
			rows = min(rows, int64(r.left))
		}
		if err := r.read(int(rows)); err != nil {
			return err
		}
	}
	return nil
}

// passOver reports whether a page ends before the wanted row, and then counts it as read.
// Only outside a list does a page's header tell its rows.
func (r *chunkReader) passOver(header format.PageHeader) bool {
	var entries int64
	switch {
	case header.Type == format.DataPage && header.Data != nil:
		entries = int64(header.Data.NumValues)
	case header.Type == format.DataPageV2 && header.DataV2 != nil:
		entries = int64(header.DataV2.NumValues)
	}
	if r.values.leaf.node.rep > 0 || entries <= 0 || entries > min(r.unread, r.wanted-r.row) {
		return false
	}
	if r.checkRows(int(entries), nil) != nil { // which the caller then finds too
		return false
	}
	r.row += entries
	r.unread -= entries
	return true
}

// checkRows holds the data page that was just read to the offset index, if the chunk has one.
func (r *chunkReader) checkRows(entries int, reps []byte) error {
	if r.pages.locations == nil {
		return nil
	}
	page := r.pages.at.page - 1
	if page >= len(r.pages.locations) || (r.run != nil && page >= r.run.end) {
		return errOffsetIndex
	}
	rows := int64(entries)
	if highest := r.values.leaf.node.rep; highest > 0 {
		rows = countRows(encoding.NewRLE[uint8](reps, uint(bits.Len8(highest))), entries)
	}
	if want := r.pages.rowsOfPage(page); rows != want.End-want.Start {
		return errOffsetIndex
	}
	return nil
}

// countRows returns -1 for repetition levels that are damaged, or that begin inside a row.
func countRows(reps encoding.RLE[uint8], entries int) (rows int64) {
	levels := make([]uint8, min(entries, levelStep))
	for done := 0; done < entries; done += len(levels) {
		levels = levels[:min(len(levels), entries-done)]
		if reps.Read(levels) != nil || (done == 0 && levels[0] != 0) {
			return -1
		}
		rows += int64(bytes.Count(levels, []byte{0}))
	}
	return rows
}
