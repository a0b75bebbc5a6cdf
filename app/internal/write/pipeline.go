package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
)

// A Pipeline carries batches from the goroutine that checks them to the one that
// encodes them, so that the two overlap. It holds none: a batch is taken only once
// the one before it has been encoded.
type Pipeline struct{ batches chan arrow.RecordBatch }

// NewPipeline returns a Pipeline on which the encoding goroutine must call [Pipeline.Run].
func NewPipeline() Pipeline { return Pipeline{make(chan arrow.RecordBatch)} }

// Send retains a batch until it has been encoded.
func (p Pipeline) Send(ctx context.Context, batch arrow.RecordBatch) error {
	batch.Retain()
	err := parallel.Send(ctx, p.batches, batch)
	if err != nil {
		batch.Release()
	}
	return err
}

// End says that no batch will follow.
func (p Pipeline) End() { close(p.batches) }

// Run gives encode each batch, and returns nil after [Pipeline.End].
func (p Pipeline) Run(ctx context.Context, encode func(arrow.RecordBatch) error) error {
	for {
		batch, ok, err := parallel.Receive(ctx, p.batches)
		if !ok {
			return err
		}
		err = parallel.Try(func() error { return encode(batch) })
		batch.Release()
		if err != nil {
			return err
		}
	}
}
