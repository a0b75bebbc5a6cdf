package rewrite

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
)

const (
	blockBytes = 4 << 20
	// blocksAhead is how many requests are made before their bytes are needed.
	blocksAhead = 3
	// blocksBehind lets most chunks that lose rows be read twice, and fetched once.
	blocksBehind = 4
)

var blockBuffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// A readAhead fetches the part of a file before its footer in blocks, for one goroutine that mostly reads forward.
type readAhead struct {
	ctx    context.Context
	cancel context.CancelFunc
	file   *datafile.File
	// ahead and behind count the blocks that are held beside the one being read.
	ahead, behind int
	blocks        []*block // the one that was wanted longest ago first
}

// A block's data and err are set once done is closed.
type block struct {
	number int64
	buffer *[blockBytes]byte
	done   chan struct{}
	data   []byte
	err    error
}

// newReadAhead starts no request. The caller must close the result.
func newReadAhead(ctx context.Context, file *datafile.File, ahead int) *readAhead {
	r := &readAhead{file: file, ahead: ahead}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func (r *readAhead) end() int64 { return r.file.Size - r.file.FooterBytes }

// fetch is a [parquet.Fetch].
func (r *readAhead) fetch(offset int64, p []byte) error {
	for len(p) > 0 {
		if err := context.Cause(r.ctx); err != nil {
			return err
		}
		number := offset / blockBytes
		b := r.want(number)
		for next := number + 1; next <= number+int64(r.ahead) && next*blockBytes < r.end(); next++ {
			r.want(next)
		}
		<-b.done
		if b.err != nil {
			return b.err
		}
		n := copy(p, b.data[offset%blockBytes:])
		if n == 0 {
			return io.ErrUnexpectedEOF
		}
		p = p[n:]
		offset += int64(n)
	}
	return nil
}

// want returns a block that is fetched, or is on its way.
func (r *readAhead) want(number int64) (b *block) {
	if i := slices.IndexFunc(r.blocks, func(b *block) bool { return b.number == number }); i >= 0 {
		b = r.blocks[i]
		r.blocks = append(slices.Delete(r.blocks, i, i+1), b)
		return b
	}
	// The block that is being read, and those ahead of it, were all wanted after the oldest.
	if len(r.blocks) > r.ahead+r.behind {
		r.blocks[0].release()
		r.blocks = slices.Delete(r.blocks, 0, 1)
	}
	start := number * blockBytes
	b = &block{number: number, buffer: blockBuffers.Get().(*[blockBytes]byte), done: make(chan struct{})}
	b.data = b.buffer[:min(blockBytes, r.end()-start)]
	r.blocks = append(r.blocks, b)
	go func() {
		defer close(b.done)
		defer parallel.Catch(&b.err)
		b.err = r.file.Read(r.ctx, start, b.data)
	}()
	return b
}

func (b *block) release() {
	<-b.done
	blockBuffers.Put(b.buffer)
}

// close waits for the requests in flight.
func (r *readAhead) close() {
	r.cancel()
	for _, b := range r.blocks {
		b.release()
	}
	r.blocks = nil
}
