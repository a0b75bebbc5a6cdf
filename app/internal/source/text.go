package source

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	// maxWorkers is about where the one goroutine that cuts blocks is the limit.
	maxWorkers = 8
	// maxNamedKeys bounds the distinct Faults of a file whose keys are data.
	maxNamedKeys = 20
)

// A syntax is a text format, once its header has been read.
type syntax struct {
	columns []contract.Column
	// whole returns the length of the complete rows at the start of a text.
	whole func(text []byte) int
	// row adds the first row of a text to a table, unless it is blank. It returns
	// how many bytes and line breaks it has used.
	row func(t *table, text []byte) (size int, breaks int64)
}

// A job is a block of whole rows on its way to being batches.
type job struct {
	block  []byte
	parsed chan struct{}

	// What follows is set once parsed is closed. Lines count from the job's start.
	batch  Batch
	doubts doubts
	breaks int64
	rest   []byte // what did not fit in the batch
	err    error
}

// A textReader runs one goroutine that cuts the input into blocks, one that
// queues them in order, and one for each block in the queue. Only the first can
// block on the input, and it holds no Arrow memory, so Close can leave it behind.
type textReader struct {
	syntax
	in     *input
	mem    memory.Allocator
	queue  chan *job
	closed chan struct{}
	close  sync.Once

	// spareTables is no sync.Pool, which would drop wide tables that take long to make.
	spareTables chan *table
	conventions conventions

	quotedEmpty quotedEmpty
	warn        func(error)
	warned      doubts
	extras      extras
	keys        keyUse

	line       int64 // on which the next job starts
	unfinished *job
	namedKeys  map[string]bool
	started    bool
	err        error
}

// blockSizeFor gives wide JSON longer blocks. Each batch has a cost for every column, and
// its rows repeat every name, so a block of the usual size would hold only a few of them.
func blockSizeFor(f Format, c *contract.Contract) int {
	const bytesPerColumn = 512
	if f != JSONL {
		return blockSize
	}
	return min(max(blockSize, bytesPerColumn*len(c.Columns)), maxBatchText)
}

func openText(r io.Reader, f Format, c *contract.Contract, opts Options, mem memory.Allocator, size int) (Reader, error) {
	d, err := dialectOf(f, opts)
	if err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	if r, err = decode(callerReader{r, closed}, d.encoding); err != nil {
		return nil, err
	}
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	t := &textReader{
		in:        &input{r: r, size: size, spare: make(chan []byte, workers+2)},
		mem:       mem,
		queue:     make(chan *job, workers),
		closed:    closed,
		warn:      opts.Warn,
		line:      1,
		namedKeys: map[string]bool{},
	}
	if f == JSONL {
		err = t.startJSON(c)
	} else {
		err = t.startCSV(c, &d)
	}
	if err != nil {
		return nil, err
	}
	t.spareTables, t.conventions = make(chan *table, workers+1), d.conventions
	jobs := make(chan *job)
	go t.cut(jobs)
	go t.dispatch(jobs)
	return t, nil
}

func (t *textReader) startJSON(c *contract.Contract) error {
	r, framing, err := frameJSON(t.in.r)
	if err != nil {
		return err
	}
	t.in.r, t.syntax = r, framing.syntax(c.Columns)
	return nil
}

func (t *textReader) startCSV(c *contract.Contract, d *dialect) error {
	if err := d.settleLineEnds(t.in); err != nil {
		return err
	}
	read := d.readHeader
	if d.noHeader {
		read = d.assumeHeaderInPartition
	}
	h, err := read(t.in, c)
	if err != nil {
		return err
	}
	if err := d.adopt(h, t.in); err != nil {
		return err
	}
	t.quotedEmpty, t.extras = d.quotedEmpty, h.extras
	t.syntax, t.line = h.syntax(), h.line
	return nil
}

// cut sends every block, and then a job that has only an error.
func (t *textReader) cut(jobs chan<- *job) {
	for ended := false; !ended; {
		j := &job{parsed: make(chan struct{})}
		j.err = guard(func() (err error) {
			j.block, err = t.in.block(t.whole)
			return err
		})
		ended = j.err != nil
		select {
		case jobs <- j:
		case <-t.closed:
			return
		}
	}
}

func (t *textReader) dispatch(jobs <-chan *job) {
	defer close(t.queue)
	for {
		var j *job
		select {
		case j = <-jobs:
		case <-t.closed:
			return
		}
		select {
		case t.queue <- j:
		case <-t.closed:
			return
		}
		if j.err != nil {
			close(j.parsed)
			return
		}
		go func() {
			defer close(j.parsed)
			t.parse(j, j.block)
		}()
	}
}

// guard turns a panic into an error, without its value, which could hold data.
func guard(f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("reading the input failed unexpectedly: %w", cause)
		default:
			err = errors.New("reading the input failed unexpectedly")
		}
	}()
	return f()
}

func (t *textReader) emptyTable() *table {
	select {
	case spare := <-t.spareTables:
		return spare
	default:
		return newTable(t.columns, t.conventions)
	}
}

func (t *textReader) parse(j *job, text []byte) {
	j.batch, j.breaks = Batch{}, 0
	j.err = guard(func() error {
		table := t.emptyTable()
		table.begin(text)
		used := 0
		for used < len(text) && used < maxBatchText && table.weight < maxBatchWeight {
			table.beginRow(j.breaks)
			size, breaks := t.row(table, text[used:])
			if table.weight > maxRowWeight {
				return errHeavyRow
			}
			if size > maxRow+len("\r\n") {
				return errLongRow
			}
			used, j.breaks = used+size, j.breaks+breaks
		}
		j.batch, j.rest = table.finish(t.mem), text[used:]
		j.doubts = table.doubts
		select {
		case t.spareTables <- table:
		default:
		}
		return nil
	})
}

func (t *textReader) Next() (Batch, error) {
	for t.err == nil {
		j := t.unfinished
		if j != nil {
			t.parse(j, j.rest)
		} else {
			j = <-t.queue
			<-j.parsed
		}
		if errors.Is(j.err, io.EOF) && t.keys.anyLeftOut && !t.keys.anyKept {
			j.err = errNoKeyLeft
		}
		if errors.Is(j.err, io.EOF) {
			t.warnOfExtras()
		}
		if errors.Is(j.err, io.EOF) && !t.started {
			t.err = io.EOF
			t.parse(j, nil)
			return j.batch, j.err
		}
		if j.err != nil {
			t.err = located(j.err, t.line+j.breaks)
			break
		}
		for i := range j.batch.Lines {
			j.batch.Lines[i] += t.line
		}
		t.warnOnce(j.doubts)
		t.extras.merge(j.doubts.extras)
		t.keys.merge(j.doubts.keys)
		t.line += j.breaks
		if t.unfinished = j; len(j.rest) == 0 {
			t.unfinished = nil
			t.in.recycle(j.block)
		}
		if j.batch.Rows.NumRows() > 0 {
			t.started = true
			t.limitNames(j.batch.Faults)
			return j.batch, nil
		}
		j.batch.Rows.Release()
	}
	return Batch{}, t.err
}

// warnOnce takes the doubts of the job that starts on t.line.
func (t *textReader) warnOnce(found doubts) {
	if t.warn == nil {
		return
	}
	if at := found.quotedEmpty; at.column != "" && t.warned.quotedEmpty.column == "" {
		t.warned.quotedEmpty = at
		t.warn(t.quotedEmpty.warning(t.line+at.line, at.column))
	}
	if at := found.strayQuote; at.column != "" && t.warned.strayQuote.column == "" {
		t.warned.strayQuote = at
		t.warn(strayQuoteWarning(t.line+at.line, at.breaks, at.column))
	}
	if found.blankRow > 0 && t.warned.blankRow == 0 {
		t.warned.blankRow = found.blankRow
		t.warn(blankRowWarning(t.line + found.blankRow - 1))
	}
}

// warnOfExtras waits for the end of the file, since any row of JSON may bring a new key.
func (t *textReader) warnOfExtras() {
	if warning := t.extras.warning(); warning != nil && t.warn != nil {
		t.warn(warning)
	}
}

// limitNames stops naming unknown keys once there are too many to be fields.
func (t *textReader) limitNames(faults []Fault) {
	for i, f := range faults {
		switch {
		case f.Detail != unknownKeyNamed || t.namedKeys[f.Column]:
		case len(t.namedKeys) < maxNamedKeys:
			t.namedKeys[f.Column] = true
		default:
			faults[i].Column, faults[i].Detail = "", unknownKey
		}
	}
}

func located(err error, line int64) error {
	switch {
	case errors.Is(err, errLongRow):
		return ports.Errorf(ports.ErrInvalid, "the row on line %d is longer than the limit of %d MiB; "+
			"look there for a quote that is never closed, or for missing line breaks", line, maxRow>>20)
	case errors.Is(err, errHeavyRow):
		return ports.Errorf(ports.ErrInvalid, "the row on line %d has so many nested values that it passes the limit of %d MiB in memory; "+
			"split it into several rows", line, maxRowWeight>>20)
	}
	return err
}

func (t *textReader) Close() {
	t.close.Do(func() {
		close(t.closed)
		t.err = io.ErrClosedPipe
		for j := range t.queue {
			if <-j.parsed; j.batch.Rows != nil {
				j.batch.Rows.Release()
			}
		}
	})
}
