package columns

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// arrayOverhead is about what the structures of one array take, with those of its buffers.
const arrayOverhead = 768

// A Footprint is the memory that some plain batches keep alive. A buffer counts
// whole, however little of it they use, and once, however many of them share it.
// The zero value is empty.
type Footprint struct {
	buffers map[*memory.Buffer]bool
	bytes   int64
}

// Add counts a batch.
func (f *Footprint) Add(batch arrow.RecordBatch) {
	if f.buffers == nil {
		f.buffers = map[*memory.Buffer]bool{}
	}
	for _, column := range batch.Columns() {
		f.add(column.Data())
	}
}

func (f *Footprint) add(data arrow.ArrayData) {
	f.bytes += arrayOverhead
	for _, buffer := range data.Buffers() {
		for buffer != nil && buffer.Parent() != nil {
			buffer = buffer.Parent()
		}
		if buffer != nil && !f.buffers[buffer] {
			f.buffers[buffer] = true
			f.bytes += int64(buffer.Cap())
		}
	}
	for _, child := range data.Children() {
		f.add(child)
	}
}

// Bytes returns the total so far.
func (f *Footprint) Bytes() int64 { return f.bytes }
