package source

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// columns makes a contract from "name:type" pairs, where a final ! means
// required, or from columns in JSON.
func columns(t testing.TB, specs ...string) *contract.Contract {
	t.Helper()
	var list []string
	for _, spec := range specs {
		if spec[0] != '{' {
			spec0, required := strings.CutSuffix(spec, "!")
			name, kind, _ := strings.Cut(spec0, ":")
			spec = fmt.Sprintf(`{"name": %q, "type": %q, "required": %t}`, name, kind, required)
		}
		list = append(list, spec)
	}
	c, err := contract.Parse([]byte(`{"name": "test", "columns": [` + strings.Join(list, ",") + `]}`))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// An outcome is all that a Reader gave, with rows as JSON and Faults as "line column rule: detail".
type outcome struct {
	Rows   []string
	Lines  []int64
	Faults []string
	Err    string
}

func readBlocks(t testing.TB, r io.Reader, f Format, c *contract.Contract, opts Options, size int) (out outcome, err error) {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	reader, err := openText(r, f, c, opts, mem, size)
	if err != nil {
		return outcome{Err: spell(err)}, err
	}
	defer reader.Close()
	for {
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return out, nil
		} else if err != nil {
			out.Err = spell(err)
			return out, err
		}
		if err := array.ValidateRecordFull(b.Rows); err != nil || int64(len(b.Lines)) != b.Rows.NumRows() {
			t.Fatalf("a batch of %d rows and %d lines: %v", b.Rows.NumRows(), len(b.Lines), err)
		}
		for i := range b.Lines {
			var cells []string
			for _, column := range b.Rows.Columns() {
				switch s, ok := column.(*array.String); {
				case column.IsNull(i):
					cells = append(cells, "null")
				case ok:
					cells = append(cells, fmt.Sprintf("%q", s.Value(i)))
				default:
					cells = append(cells, strings.ReplaceAll(column.ValueStr(i), "\n", ""))
				}
			}
			out.Rows = append(out.Rows, strings.Join(cells, " "))
		}
		out.Lines = append(out.Lines, b.Lines...)
		for _, f := range b.Faults {
			fault := fmt.Sprintf("%d %s %s: %s", b.Lines[f.Row], f.Column, f.Rule, f.Detail)
			out.Faults = append(out.Faults, fault+tag(f.Remedies))
		}
		b.Rows.Release()
	}
}

// spell is an error or a warning, with its remedies.
func spell(err error) string { return err.Error() + tag(remedy.Of(err)) }

// tag is how the tests write remedies.
func tag[R remedy.Remedy | remedy.Set](remedies R) string {
	if remedies == "" {
		return ""
	}
	return " <" + string(remedies) + ">"
}

func spellEach(warnings []error) (texts []string) {
	for _, warning := range warnings {
		texts = append(texts, spell(warning))
	}
	return texts
}

// read also checks that where the blocks are cut makes no difference.
func read(t testing.TB, text string, f Format, c *contract.Contract, opts Options) (outcome, error) {
	t.Helper()
	out, err := readBlocks(t, strings.NewReader(text), f, c, opts, 1<<16)
	for _, size := range []int{2, 7, 32} {
		if small, _ := readBlocks(t, strings.NewReader(text), f, c, opts, size); !cmp.Equal(out, small) {
			t.Fatalf("blocks of %d bytes change the outcome:\n%s", size, cmp.Diff(out, small))
		}
	}
	return out, err
}

// A reading is a text and what it gives. A Fault is matched by its beginning.
type reading struct {
	text   string
	opts   Options
	rows   []string
	lines  []int64
	faults []string
}

func check(t *testing.T, f Format, c *contract.Contract, readings map[string]reading) {
	t.Helper()
	for name, want := range readings {
		t.Run(name, func(t *testing.T) {
			got, err := read(t, want.text, f, c, want.opts)
			if err != nil {
				t.Fatal(err)
			}
			for i, fault := range got.Faults {
				if strings.Contains(fault, "SECRET") {
					t.Errorf("a Fault quotes data: %s", fault)
				}
				if i < len(want.faults) && strings.HasPrefix(fault, want.faults[i]) {
					got.Faults[i] = want.faults[i]
				}
			}
			if want.lines == nil {
				got.Lines = nil
			}
			if diff := cmp.Diff(outcome{Rows: want.rows, Lines: want.lines, Faults: want.faults}, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func list(items ...string) []string { return items }
