package render

import (
	"io"
	"runtime"
)

const (
	// pieceBytes is about how much text one goroutine makes at a time.
	pieceBytes = 128 << 10
	// firstPieceRows is few, since nothing is known yet of the length of a row.
	firstPieceRows = 16
	maxPiecesAhead = 16
)

// A speller appends the lines of the rows from start up to end. With an error it returns
// the lines before the row at fault. It is called concurrently.
type speller func(dst []byte, start, end int) ([]byte, error)

// A piece is the text of some rows. It belongs to the goroutine that spells them until done is closed.
type piece struct {
	rows int
	text []byte
	err  error
	done chan struct{}
}

// A lineWriter spells the pieces of a batch in parallel, and writes them in order.
type lineWriter struct {
	w         io.Writer
	pieceRows int
	spare     [][]byte
}

func newLineWriter(w io.Writer) *lineWriter { return &lineWriter{w: w, pieceRows: firstPieceRows} }

// write returns only when no goroutine uses the batch any more.
func (l *lineWriter) write(rows int, spell speller) error {
	var queue []*piece
	defer func() {
		for _, p := range queue {
			<-p.done
		}
	}()
	ahead := min(4*runtime.GOMAXPROCS(0), maxPiecesAhead)
	for start := 0; start < rows || len(queue) > 0; queue = queue[1:] {
		for start < rows && len(queue) < ahead {
			end := min(start+l.pieceRows, rows)
			queue = append(queue, l.begin(spell, start, end))
			start = end
		}
		if err := l.finish(queue[0]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lineWriter) begin(spell speller, start, end int) *piece {
	p := &piece{rows: end - start, done: make(chan struct{})}
	if last := len(l.spare) - 1; last >= 0 {
		p.text, l.spare = l.spare[last], l.spare[:last]
	}
	go func() {
		defer close(p.done)
		p.text, p.err = spell(p.text, start, end)
	}()
	return p
}

func (l *lineWriter) finish(p *piece) error {
	<-p.done
	if _, err := l.w.Write(p.text); err != nil {
		return err
	}
	if p.err != nil {
		return p.err
	}
	rowBytes := len(p.text)/p.rows + 1
	l.pieceRows = min(2*l.pieceRows, pieceBytes/rowBytes+1)
	if cap(p.text) <= 4*pieceBytes {
		l.spare = append(l.spare, p.text[:0])
	}
	return nil
}
