package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/gzip"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func gzipped(text string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func repeat(head, text string) io.Reader {
	return io.MultiReader(strings.NewReader(head), &endless{text: strings.Repeat(text, 1+4096/len(text))})
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func open(t testing.TB, r io.Reader, f Format, c *contract.Contract) Reader {
	t.Helper()
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	reader, err := Open(r, f, c, Options{}, mem)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		reader.Close()
		mem.AssertSize(t, 0)
	})
	return reader
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		name, explicit string
		want           Format
	}{
		{"a/B.CSV", "", CSV}, {"b.tsv.GZ", "", TSV}, {"b.ndjson", "", JSONL}, {"b.feather", "", Arrow}, {"b.snappy.parquet", "", Parquet},
		{"b.csv.zst", "", CSV}, {"b.json.ZSTD", "", JSONL}, {"b.arrow.zst", "", ""}, {"b.xls", "tsv", TSV},
		{"-", "csv.gz", CSV}, {"b.csv", "IPC", Arrow},
		{"-", "", ""}, {"csv", "", ""}, {"b.gz", "", ""}, {"b.csv", "xlsx", ""}, {"b.parquet.gz", "", ""},
	} {
		got, err := Detect(c.name, c.explicit)
		asksForFormat := errors.Is(err, ports.ErrInvalid) && remedy.Of(err) == remedy.Set(remedy.Format)
		if got != c.want || (got == "") != asksForFormat {
			t.Errorf("Detect(%q, %q) = %q, %v", c.name, c.explicit, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	rows := gzipped("id\n" + strings.Repeat("1\n", 1000))
	for want, c := range map[string]struct {
		r    io.Reader
		opts Options
		kind error
	}{
		tag(remedy.Encoding):      {nil, Options{Encoding: "klingon"}, ports.ErrInvalid},
		tag(remedy.Delimiter):     {nil, Options{Delimiter: `"`}, ports.ErrInvalid},
		tag(remedy.DateFormat):    {nil, Options{DateFormat: "YDM"}, ports.ErrInvalid},
		tag(remedy.DecimalMark):   {nil, Options{DecimalMark: ";"}, ports.ErrInvalid},
		tag(remedy.FormatParquet): {strings.NewReader("PAR1\x15\x00"), Options{}, ports.ErrInvalid},
		"save it as CSV":          {strings.NewReader("PK\x03\x04"), Options{}, ports.ErrInvalid},
		"limit of 20000": {
			strings.NewReader("id" + strings.Repeat(",", contract.MaxColumns)), Options{}, ports.ErrInvalid,
		},
		"cut short": {strings.NewReader(rows[:len(rows)-3]), Options{}, ports.ErrCorrupt},
		"reading the input": {
			io.MultiReader(strings.NewReader(rows[:20]), iotest.ErrReader(ports.ErrUnavailable)), Options{}, ports.ErrUnavailable,
		},
		"connection": {iotest.ErrReader(fmt.Errorf("connection: %w", io.EOF)), Options{}, io.ErrUnexpectedEOF},
		"line 3 is longer than the limit of 64 MiB": {repeat("id\n1\n\"", "SECRET\n"), Options{}, ports.ErrInvalid},
	} {
		got, err := readBlocks(t, c.r, CSV, people(t), c.opts, blockSize)
		if !errors.Is(err, c.kind) || !strings.Contains(got.Err, want) || strings.Contains(got.Err, "SECRET") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("SECRET") }

func TestAPanicInReadIsAnError(t *testing.T) {
	got, err := readBlocks(t, io.MultiReader(strings.NewReader(`{"id": 1}`), panicking{}), JSONL, people(t), Options{}, blockSize)
	if err == nil || strings.Contains(got.Err, "SECRET") {
		t.Errorf("got %v", err)
	}
}

func TestNoRowsStillShowASchema(t *testing.T) {
	c := nested(t)
	want := schema.Arrow(c.Columns)
	var stream strings.Builder
	if err := ipc.NewWriter(&stream, ipc.WithSchema(want)).Close(); err != nil {
		t.Fatal(err)
	}
	for f, text := range map[Format]string{CSV: "m,l,s\n\n", JSONL: "", Arrow: stream.String()} {
		r := open(t, strings.NewReader(text), f, c)
		b, err := r.Next()
		if err != nil || b.Rows.NumRows() != 0 || !b.Rows.Schema().Equal(want) {
			t.Fatalf("%s: got %v, %v", f, b.Rows, err)
		}
		b.Rows.Release()
		if b, err := r.Next(); b.Rows != nil || !errors.Is(err, io.EOF) {
			t.Errorf("%s: then got %v, %v", f, b.Rows, err)
		}
	}
}

func wide(t testing.TB) (specs []string) {
	t.Helper()
	for i := range 2000 {
		specs = append(specs, fmt.Sprintf(`{"name": "c%d", "type": "decimal(76,0)"}`, i))
	}
	return specs
}

func TestSparseRowsMakeSmallBatches(t *testing.T) {
	r := open(t, repeat("", "{}\n"), JSONL, columns(t, wide(t)...))
	for line, i := int64(1), 0; i < 3; i++ {
		b, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if size := b.Rows.NumRows() * b.Rows.NumCols() * int64(arrow.Decimal256SizeBytes); size > maxBatchWeight || b.Lines[0] != line {
			t.Errorf("a batch of %d bytes from line %d, not %d", size, b.Lines[0], line)
		}
		line += b.Rows.NumRows()
		b.Rows.Release()
	}
}

func TestARowCannotExpandWithoutLimit(t *testing.T) {
	c := columns(t, `{"name": "l", "type": "list", "items": {"type": "struct", "fields": [`+strings.Join(wide(t), ",")+`]}}`)
	_, err := open(t, strings.NewReader("\n"+`{"l": [`+strings.Repeat("{},", 1e5)+"{}]}"), JSONL, c).Next()
	if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "line 2 has so many nested values") {
		t.Errorf("got %v", err)
	}
}

func TestCloseDoesNotWaitForRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pipe, w := io.Pipe()
		r := open(t, io.MultiReader(strings.NewReader(strings.Repeat(`{"id": 1}`+"\n", blockSize/4)), pipe), JSONL, people(t))
		synctest.Wait()
		r.Close()
		if _, err := r.Next(); err == nil {
			t.Error("Next worked after Close")
		}
		// The pipe stays open: the bubble ends only if that one Read was the last.
		if _, err := w.Write([]byte("\n")); err != nil {
			t.Fatal(err)
		}
	})
}

func orders(t testing.TB, f Format, rows int) (*contract.Contract, []byte) {
	c := columns(t, "id:int64!", "at:timestamp_us", "country:string", "quantity:int16", "price:decimal(12,2)", "score:float64",
		"paid:boolean", "name:string", "email:string", "born:date32", "key:uuid")
	text := bytes.NewBufferString("id,at,country,quantity,price,score,paid,name,email,born,key\n")
	layout := `%[1]d,2026-01-31 13:45:%02[2]d.123456,DE,%[2]d,%[2]d.99,0.%[1]d,true,"Doe, Jo %[1]d",jo%[1]d@example.com,1990-05-17,%032[1]d` + "\n"
	if f == JSONL {
		text.Reset()
		layout = `{"id":%[1]d,"at":"2026-01-31 13:45:%02[2]d.123456","country":"DE","quantity":%[2]d,"price":%[2]d.99,"score":0.%[1]d,` +
			`"paid":true,"name":"Doe, \"Jo\" %[1]d","email":"jo%[1]d@example.com","born":"1990-05-17","key":"%032[1]d"}` + "\n"
	}
	for i := range rows {
		fmt.Fprintf(text, layout, i, i%60)
	}
	return c, text.Bytes()
}

func drain(t testing.TB, text []byte, f Format, c *contract.Contract) (rows int64) {
	r, err := Open(bytes.NewReader(text), f, c, Options{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for {
		b, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows
		}
		if err != nil || b.Faults != nil {
			t.Fatal(err, b.Faults[:min(1, len(b.Faults))])
		}
		rows += b.Rows.NumRows()
		b.Rows.Release()
	}
}

func TestCellsDoNotAllocate(t *testing.T) {
	const rows = 20_000
	for _, f := range []Format{CSV, JSONL} {
		c, text := orders(t, f, rows)
		var got int64
		if allocations := testing.AllocsPerRun(1, func() { got = drain(t, text, f, c) }); got != rows || allocations > rows/4 {
			t.Errorf("%s: %d rows took %.0f allocations", f, got, allocations)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for _, f := range []Format{CSV, JSONL} {
		c, text := orders(b, f, 500_000)
		b.Run(string(f), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				drain(b, text, f, c)
			}
		})
	}
}

// BenchmarkWideJSON has the same number of values at each width.
func BenchmarkWideJSON(b *testing.B) {
	for _, width := range []int{100, 1000, 4000, 16_000} {
		var specs, pairs []string
		for i := range width {
			specs = append(specs, fmt.Sprintf("column_%d:int64", i))
			pairs = append(pairs, fmt.Sprintf(`"column_%d":%d`, i, i))
		}
		c := columns(b, specs...)
		text := []byte(strings.Repeat("{"+strings.Join(pairs, ",")+"}\n", 2_000_000/width))
		b.Run(fmt.Sprint(width), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				drain(b, text, JSONL, c)
			}
		})
	}
}
