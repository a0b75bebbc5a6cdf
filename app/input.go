package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// An input is an open [Source]. It is read on a goroutine of its own, so that
// reading overlaps checking, and a silent pipe cannot hold up a cancellation.
type input struct {
	name string
	// directory is the source's location, for the directories in it. It is zero for a stream.
	directory ports.Location
	ctx       context.Context
	cancel    context.CancelFunc
	encrypted []encryptedLeaf
	isParquet bool // its errors name the file
	blocks    bool // whether the goroutine may be stuck in the caller's Reader

	batches chan source.Batch // closed once err is set
	err     error
}

func (op *operation) openInput(src Source, c *contract.Contract, read ReadOptions) (*input, error) {
	format, err := src.format()
	if err != nil {
		return nil, err
	}
	in := &input{name: src.name(), blocks: src.Reader != nil, batches: make(chan source.Batch)}
	if src.Reader == nil {
		if in.directory, err = ports.ParseLocation(src.URI, op.dir); err != nil {
			return nil, err
		}
	}
	in.ctx, in.cancel = context.WithCancel(op.ctx)
	var open func() (source.Reader, error)
	if format == source.Parquet {
		open, err = op.parquetInput(in, src, c, read)
	} else {
		var r io.Reader
		r, err = op.bytesOf(in.ctx, src)
		open = func() (source.Reader, error) {
			opts := src.textOptions()
			opts.Warn = func(warning string) { op.warn(in.name + ": " + warning) }
			return source.Open(r, format, c, opts, budget.Allocator(in.ctx, op.config.Allocator))
		}
	}
	if err != nil {
		in.cancel()
		return nil, err
	}
	go func() {
		defer close(in.batches)
		in.err = parallel.Try(func() error { return in.feed(open) })
	}()
	return in, nil
}

func (in *input) feed(open func() (source.Reader, error)) error {
	r, err := open()
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file that is cut short
			return nil
		} else if err != nil {
			return err
		}
		if err := parallel.Send(in.ctx, in.batches, batch); err != nil {
			batch.Rows.Release()
			return err
		}
	}
}

// drain gives every batch to add, which passes it through g. After a violation
// it goes on for about patience more rows, and then returns g's report.
func (in *input) drain(g *gate, patience int64, add func(source.Batch) error) error {
	for {
		batch, ok, err := parallel.Receive(in.ctx, in.batches)
		if err != nil {
			return err
		}
		if !ok {
			break
		}
		err = add(batch)
		if g.violations() != nil {
			patience -= batch.Rows.NumRows()
		}
		if batch.Rows.Release(); err != nil {
			return err
		}
		if g.violations() != nil && patience <= 0 {
			return g.violations()
		}
	}
	if _, violation := errors.AsType[*contract.ViolationError](in.err); in.err != nil && !violation && !in.isParquet {
		return fmt.Errorf("reading %s: %w", in.name, in.err)
	}
	return cmp.Or(in.err, g.violations())
}

func (in *input) close() {
	in.cancel()
	if !in.blocks {
		for batch := range in.batches {
			batch.Rows.Release()
		}
	}
}

// bytesOf returns the content of a source that is read from start to end.
func (op *operation) bytesOf(ctx context.Context, src Source) (io.Reader, error) {
	if src.Reader != nil {
		return src.Reader, nil
	}
	at, err := ports.ParseLocation(src.URI, op.dir)
	if err != nil {
		return nil, err
	}
	o, err := op.openObject(ctx, at)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(&objectReader{ctx: ctx, object: o}, 0, o.Size), nil
}

// An objectReader turns small reads into large requests.
type objectReader struct {
	ctx    context.Context
	object *object
	start  int64
	window []byte
}

func (r *objectReader) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) >= requestBytes/2 {
		if err := r.object.read(r.ctx, offset, p); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	if offset < r.start || offset+int64(len(p)) > r.start+int64(len(r.window)) {
		size := int(min(requestBytes, r.object.Size-offset))
		r.start, r.window = offset, slices.Grow(r.window[:0], size)[:size]
		if err := r.object.read(r.ctx, offset, r.window); err != nil {
			r.window = nil
			return 0, err
		}
	}
	return copy(p, r.window[offset-r.start:]), nil
}

func (op *operation) parquetInput(
	in *input, src Source, c *contract.Contract, opts ReadOptions,
) (func() (source.Reader, error), error) {
	if src.Reader != nil {
		return nil, errParquetStream
	}
	opts.Token, opts.Role, opts.Dir = src.Token, src.Role, op.dir
	opts.AsFiles = src.AsFiles
	rows, err := op.read(in.ctx, src.URI, opts, c)
	if err != nil {
		return nil, err
	}
	if rows.scan.dataset.isDirectory {
		in.directory = in.directory.Join("")
	}
	in.encrypted, in.isParquet = rows.scan.dataset.encrypted, true
	return func() (source.Reader, error) { return &rowsSource{rows: rows}, nil }, nil
}

// A rowsSource starts with an empty batch, so that the schema of a file with no
// rows is checked too.
type rowsSource struct {
	rows    *Rows
	started bool
}

func (s *rowsSource) Next() (source.Batch, error) {
	if !s.started {
		s.started = true
		return source.Batch{Rows: columns.Empty(s.rows.scan.op.config.Allocator, s.rows.Schema())}, nil
	}
	if !s.rows.Next() {
		return source.Batch{}, cmp.Or(s.rows.Err(), io.EOF)
	}
	s.rows.RecordBatch().Retain()
	return source.Batch{Rows: s.rows.RecordBatch()}, nil
}

func (s *rowsSource) Close() { s.rows.Release() }
