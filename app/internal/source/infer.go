package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// maxName bounds an inferred name, and with it the memory that all of them take.
const maxName = 1000

// Infer returns columns by which [Open], with the same options, reads the same
// input with no [Fault] and no value changed. It looks at every row of a text,
// and holds one block at a time. No warning or error quotes a cell.
func Infer(r io.Reader, f Format, opts Options) (columns []contract.Column, warnings []error, err error) {
	switch f {
	case CSV, TSV, JSONL:
		return inferText(r, f, opts, blockSize)
	case Arrow:
		columns, err = inferArrow(r, opts.Names.Ignore)
		return columns, nil, err
	}
	return nil, nil, errNoStream(f)
}

// A survey is one pass over a text.
type survey struct {
	dialect
	in       *input
	line     int64 // of the row in hand
	warnings []error
}

func inferText(r io.Reader, f Format, opts Options, size int) (found []contract.Column, warnings []error, err error) {
	s := &survey{line: 1}
	if s.dialect, err = dialectOf(f, opts); err != nil {
		return nil, nil, err
	}
	if r, err = decode(callerReader{Reader: r}, s.encoding); err != nil {
		return nil, nil, err
	}
	s.in = &input{r: r, size: size, spare: make(chan []byte, 1)}
	if f == JSONL {
		found, err = s.json()
	} else {
		found, err = s.csv(f)
	}
	if err != nil {
		return nil, nil, err
	}
	s.warnOfEpoch(found)
	return found, s.warnings, nil
}

// warnOfEpoch owns up that nothing in a file tells a count from 1970 from any other number.
func (s *survey) warnOfEpoch(found []contract.Column) {
	for _, c := range contract.Walk(found) {
		if k := c.Type.Kind; s.cells.HasEpoch() && (k.IsInteger() || k.IsFloat() || k == scalar.Decimal) {
			s.warn("numbers stay numbers in a draft, whatever the epoch unit; " +
				"give a timestamp type to the columns that count from 1970")
			return
		}
	}
}

// eachRow calls observe, which takes the first row of a text, until the input ends.
func (s *survey) eachRow(whole func([]byte) int, observe func(text []byte) (size int, breaks int64, err error)) error {
	for {
		block, err := s.in.block(whole)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return located(err, s.line)
		}
		for text := block; len(text) > 0; {
			size, breaks, err := observe(text)
			if err != nil {
				return err
			} else if size > maxRow+len("\r\n") {
				return located(errLongRow, s.line)
			}
			text, s.line = text[size:], s.line+breaks
		}
		s.in.recycle(block)
	}
}

func (s *survey) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Errorf(format, args...))
}

func (s *survey) warnString(column string, why error) {
	s.warn("column %q stays a string: %w", column, why)
}

// warnNullWord takes a string column that has a word such as NULL, and the next step.
func (s *survey) warnNullWord(column string, t *tally, step error) {
	if t.nullWordLine > 0 {
		s.warn("column %q has a word such as NULL or NA, first on line %d, which is kept as text; %w",
			column, t.nullWordLine, step)
	}
}

// nameFlaw says why a text cannot name a column, or returns nil.
func (s *survey) nameFlaw(name []byte) error {
	switch err := s.checkEncoding(name); {
	case len(name) == 0:
		return errors.New("is empty; give it a name")
	case bytes.IndexByte(name, 0) >= 0:
		return errZeroBytes
	case err != nil:
		return err
	case len(name) > maxName:
		return fmt.Errorf("is longer than the %d bytes that a name can have; shorten it", maxName)
	}
	return nil
}

func lineError(line int64, predicate string) error {
	return ports.Errorf(ports.ErrInvalid, "line %d %s", line, predicate)
}

func lineFault(line int64, predicate error) error {
	return ports.Errorf(ports.ErrInvalid, "line %d %w", line, predicate)
}

func valueError(line int64, column string, predicate error) error {
	return ports.Errorf(ports.ErrInvalid, "on line %d, column %q %w", line, column, predicate)
}
