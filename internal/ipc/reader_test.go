package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	arrowipc "github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

func sample(t testing.TB) arrow.RecordBatch {
	t.Helper()
	metadata := arrow.NewMetadata([]string{"made by"}, []string{"a test"})
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true, Metadata: metadata},
		{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "view", Type: arrow.BinaryTypes.StringView, Nullable: true},
		{Name: "tier", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
		{Name: "scores", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.ListOf(arrow.PrimitiveTypes.Int8)), Nullable: true},
		{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ms, Nullable: true},
		{Name: "nothing", Type: arrow.Null, Nullable: true},
		{Name: "nothings", Type: arrow.ListOf(arrow.Null), Nullable: true},
		{Name: "uuid", Type: extensions.NewUUIDType(), Nullable: true},
	}, &metadata)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"id": 1, "name": "MARKER", "view": "a string that is not inline", "tier": "pro", "scores": [{"key": "a", "value": [1, 2]}]},
		{"tier": "free", "at": "2026-01-31T00:00:00Z", "uuid": "00112233-4455-6677-8899-aabbccddeeff"}]`))
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func write(t testing.TB, w interface {
	Write(arrow.RecordBatch) error
	Close() error
}, batches ...arrow.RecordBatch) {
	t.Helper()
	for _, b := range batches {
		if err := w.Write(b); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

// stream and file hold the batch twice.
func stream(t testing.TB, b arrow.RecordBatch, opts ...arrowipc.Option) []byte {
	var out bytes.Buffer
	write(t, arrowipc.NewWriter(&out, append(opts, arrowipc.WithSchema(b.Schema()))...), b, b)
	return out.Bytes()
}

func file(t testing.TB, b arrow.RecordBatch, opts ...arrowipc.Option) []byte {
	var out bytes.Buffer
	w, err := arrowipc.NewFileWriter(&out, append(opts, arrowipc.WithSchema(b.Schema()))...)
	if err != nil {
		t.Fatal(err)
	}
	write(t, w, b, b)
	return out.Bytes()
}

// split returns a stream's messages, each with its prefix, and then its end marker.
func split(data []byte) (parts [][]byte) {
	f := newFrames(bytes.NewReader(data))
	for {
		start := f.offset
		if _, err := f.next(); err != nil {
			return append(parts, data[start:])
		}
		parts = append(parts, data[start:f.offset])
	}
}

func wrap(padding int, parts ...[]byte) []byte {
	return slices.Concat([]byte(fileMagic), make([]byte, padding), slices.Concat(parts...), []byte("footer\x06\x00\x00\x00"+fileMagic))
}

func layouts(t testing.TB) map[string][]byte {
	b := sample(t)
	p := split(stream(t, b)) // schema, dictionary, batch, batch, end
	return map[string][]byte{
		"stream":           stream(t, b),
		"file":             file(t, b),
		"lz4":              file(t, b, arrowipc.WithLZ4()),
		"zstd":             stream(t, b, arrowipc.WithZstd()),
		"no markers":       slices.Concat(p[0][4:], p[1][4:], p[2][4:], p[3][4:], p[4][4:]),
		"aligned to 64":    wrap(58, p...),
		"as Polars writes": wrap(2, bare(p[0]), p[2], p[3], p[1], p[4]),
	}
}

// bare drops a schema's prefix and puts its root table first, as Polars does.
func bare(message []byte) []byte {
	data := slices.Clone(message[8:])
	root := table{flatbuffers.Table{Bytes: data}}.at(0)
	header, _ := root.child(messageHeader)
	le := binary.LittleEndian
	front := le.AppendUint32(nil, 4)
	front = le.AppendUint32(front, 1<<32-12) // the vtable is 12 bytes on
	front = le.AppendUint32(front, uint32(header.Pos)+32-8)
	front = append(front, 4, 0, byte(arrowipc.MessageSchema), 0)
	front = append(front, 10, 0, 12, 0, 8, 0, 10, 0, 4, 0, 0, 0, 0, 0, 0, 0)
	return append(front, data...)
}

func readAll(r io.Reader, mem memory.Allocator, visit func(arrow.RecordBatch)) error {
	reader, err := NewReader(r, mem)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		b, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(b)
		b.Release()
	}
}

// touch reads every value, which panics if a batch is not valid.
func touch(b arrow.RecordBatch) {
	for _, c := range b.Columns() {
		if c.Len() < 1000 {
			_ = c.String()
		}
	}
}

func readDamaged(t *testing.T, data []byte) error {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := readAll(bytes.NewReader(data), memory.DefaultAllocator, touch)
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 8*trusted {
		t.Fatalf("%d bytes of input allocated %d", len(data), spent)
	}
	if err != nil && !errors.Is(err, ports.ErrCorrupt) && !errors.Is(err, ports.ErrInvalid) {
		t.Fatalf("an error of no kind: %v", err)
	}
	return err
}

func TestLayouts(t *testing.T) {
	want := sample(t)
	for name, data := range layouts(t) {
		for way, r := range map[string]io.Reader{"seekable": bytes.NewReader(data), "pipe": iotest.OneByteReader(bytes.NewReader(data))} {
			t.Run(name+"/"+way, func(t *testing.T) {
				mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
				defer mem.AssertSize(t, 0)
				batches := 0
				err := readAll(r, mem, func(got arrow.RecordBatch) {
					if batches++; !array.RecordEqual(want, got) {
						t.Errorf("got %v, want %v", got, want)
					}
				})
				if err != nil || batches != 2 {
					t.Errorf("got %d batches and %v, want 2", batches, err)
				}
			})
		}
	}
}

func TestEveryCutIsAnError(t *testing.T) {
	for name, data := range layouts(t) {
		for n := range len(data) {
			if err := readAll(bytes.NewReader(data[:n]), memory.DefaultAllocator, touch); !errors.Is(err, ports.ErrCorrupt) {
				t.Fatalf("%s cut at %d of %d: got %v", name, n, len(data), err)
			}
		}
	}
}

func TestDamageIsContained(t *testing.T) {
	for _, name := range []string{"stream", "zstd"} {
		data := layouts(t)[name]
		for i := range data {
			if i%4 != 0 && i%4 != 3 { // the low and the high byte of each length
				continue
			}
			changed := slices.Clone(data)
			changed[i] ^= 0x7f
			if err := readDamaged(t, changed); err != nil && strings.Contains(err.Error(), "ARKE") {
				t.Fatalf("%s, byte %d: the error quotes a value: %v", name, i, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	b := sample(t)
	p := split(stream(t, b))
	for want, data := range map[string][]byte{
		"after its end marker":    slices.Concat(stream(t, b), stream(t, b)),
		"footer does not follow":  slices.Concat(file(t, b), file(t, b)),
		"a dictionary is missing": slices.Concat(p[0], p[2], p[4]),
		"ends before its schema":  p[4],
		"another format":          []byte("id,name\n1,MARKER\n"),
	} {
		err := readDamaged(t, data)
		if !errors.Is(err, ports.ErrCorrupt) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKE") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnotherFormatHasItsRemedy(t *testing.T) {
	err := readDamaged(t, []byte("id,name\n1,MARKER\n"))
	if got := remedy.Of(err); got != remedy.Set(remedy.Format) {
		t.Errorf("%v has the remedies %q", err, got)
	}
}

func TestReadFailureIsNotDamage(t *testing.T) {
	r := io.MultiReader(bytes.NewReader(stream(t, sample(t))[:1000]), iotest.ErrReader(ports.ErrUnavailable))
	if err := readAll(r, memory.DefaultAllocator, touch); !errors.Is(err, ports.ErrUnavailable) || errors.Is(err, ports.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}

func TestLargeBuffers(t *testing.T) {
	const rows = trusted/8 + 1
	zeros := array.MakeFromData(array.NewData(arrow.PrimitiveTypes.Int64, rows, []*memory.Buffer{nil, memory.NewBufferBytes(make([]byte, 8*rows))}, nil, 0, 0))
	b := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "n", Type: zeros.DataType()}}, nil), []arrow.Array{zeros}, rows)
	for _, opts := range [][]arrowipc.Option{nil, {arrowipc.WithLZ4()}, {arrowipc.WithZstd()}} {
		var got int64
		err := readAll(bytes.NewBuffer(stream(t, b, opts...)), memory.DefaultAllocator, func(b arrow.RecordBatch) { got += b.NumRows() })
		if err != nil || got != 2*rows {
			t.Errorf("got %d rows and %v", got, err)
		}
	}
}

func TestDecodeSchema(t *testing.T) {
	encode := func(fields ...arrow.Field) []byte {
		var out bytes.Buffer
		write(t, arrowipc.NewWriter(&out, arrowipc.WithSchema(arrow.NewSchema(fields, nil))))
		return out.Bytes()[:out.Len()-8]
	}
	nested := func(lists, maps int) arrow.Field {
		dt := arrow.Null
		for range lists {
			dt = arrow.ListOf(dt)
		}
		for range maps {
			dt = arrow.MapOf(arrow.PrimitiveTypes.Int8, dt)
		}
		return arrow.Field{Name: "deep", Type: dt}
	}
	want := arrow.NewSchema(append(sample(t).Schema().Fields(), nested(contract.MaxDepth-contract.MaxMaps, contract.MaxMaps)), nil)
	if got, err := DecodeSchema(encode(want.Fields()...)); err != nil || !got.Equal(want) {
		t.Errorf("got %v, %v", got, err)
	}
	for name, data := range map[string][]byte{
		"empty":         nil,
		"too deep":      encode(nested(contract.MaxDepth, 1)),
		"too many maps": encode(nested(0, contract.MaxMaps+1)),
		"too wide":      encode(slices.Repeat([]arrow.Field{nested(0, 0)}, contract.MaxColumns+1)...),
	} {
		if _, err := DecodeSchema(data); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, data := range layouts(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) { _ = readDamaged(t, data) })
}
