package rewrite

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	theirs "github.com/apache/arrow-go/v18/parquet"
	theirCodecs "github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
)

func randomDrop(g *arrowtest.Gen, rows int) (drop []Range) {
	switch g.IntN(8) {
	case 0:
		return nil
	case 1:
		return []Range{{End: int64(rows)}}
	}
	gap, length := pick(g, 2, 30, rows+1), pick(g, 2, 30, rows+1)
	for start := g.IntN(gap); start < rows; start += g.IntN(gap) {
		end := min(rows, start+1+g.IntN(length))
		drop = append(drop, Range{Start: int64(start), End: int64(end)})
		start = end
	}
	return drop
}

// randomProtection encrypts at least what was encrypted before.
func randomProtection(g *arrowtest.Gen, columns []contract.Column, before []access.Leaf) access.Protection {
	odds := g.IntN(3)
	p := protection(columns, func(i int) bool { return (before != nil && before[i].Encrypted) || g.IntN(2) < odds })
	p.EncryptFooter = p.FooterKeyID != "" && pick(g, false, true)
	return p
}

// rewriteTwice rewrites a file in place, at random, and returns the values that it should then have.
func rewriteTwice(l *lake, g *arrowtest.Gen, want [][]any) [][]any {
	for range 2 {
		source := l.open("a")
		drop := randomDrop(g, len(want[0]))
		p := randomProtection(g, source.Footer.Columns, source.Leaves)
		written := l.rewrite("a", "a", p, drop...)
		want = without(want, drop)

		l.expectValues("a", want)
		f := l.open("a")
		if !reflect.DeepEqual(f.Footer.Columns, source.Footer.Columns) || f.Footer.FooterEncrypted != p.EncryptFooter {
			l.t.Error("the columns or the kind of footer differ")
		}
		for i, leaf := range f.Leaves {
			if leaf.KeyID != p.Leaves[i].MasterKeyID {
				l.t.Errorf("leaf %d has key %q", i, leaf.KeyID)
			}
		}
		if written.Rows != int64(len(want[0])) || written.Bytes != f.Size {
			l.t.Errorf("got %+v", written)
		}
		if written.Rows > 0 && !reflect.DeepEqual(written.Stats, f.Footer.Stats()) {
			l.t.Error("the statistics are not those of the footer")
		}
		if err := Authenticate(l.t.Context(), f, l.keys.Open); err != nil {
			l.t.Error(err)
		}
	}
	return want
}

func TestOurFilesKeepEveryOtherRow(t *testing.T) {
	l := newLake(t)
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l.t = t
			g := arrowtest.New(seed, mem)
			g.Plain = true
			columns := g.Columns(1+g.IntN(4), g.IntN(5))
			batch, want := g.Batch(columns, 1+pick(g, g.IntN(20), g.IntN(3000)))
			plan := l.plan(randomProtection(g, columns, nil))
			plan.Codec = pick(g, compress.None, compress.Snappy, compress.Zstd, compress.HadoopLZ4)
			plan.RowGroupBytes = pick[int64](g, 1, 1<<30)
			cut := g.Int64N(batch.NumRows())
			l.write("a", plan, batch.NewSlice(0, cut), batch.NewSlice(cut, batch.NumRows()))
			rewriteTwice(l, g, want)
		})
	}
}

func TestStatisticsAreThoseOfTheRowsThatStay(t *testing.T) {
	l := newLake(t)
	for seed := range uint64(60) {
		g := arrowtest.New(seed, mem)
		g.Plain = true
		columns := g.Columns(6, 1)
		batch, _ := g.Batch(columns, 200)
		plan := l.plan(protection(columns, none))
		plan.RowGroupBytes = 1 << 30
		l.write("a", plan, batch)
		l.write("want", plan, batch.NewSlice(0, 3), batch.NewSlice(190, 200))

		got := l.rewrite("a", "b", plan.Protection, Range{Start: 3, End: 190}).Stats
		if want := l.open("want").Footer.Stats(); !reflect.DeepEqual(got, want) {
			t.Errorf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// theirColumns have only types that arrow-go can write.
func theirColumns(g *arrowtest.Gen) []contract.Column {
	columns := g.Columns(1+g.IntN(4), 2)
	for _, c := range contract.Walk(columns) {
		kind := c.Type.Kind
		if kind == scalar.Float16 || kind == scalar.Duration || kind == scalar.Null || kind == scalar.Date64 ||
			(kind.IsTemporal() && c.Type.Unit == scalar.Second) {
			c.Type = scalar.Type{Kind: scalar.Int64}
		}
	}
	return columns
}

func theirLayout(seed uint64) []theirs.WriterProperty {
	c := theirCodecs.Codecs
	codecs := []theirCodecs.Compression{c.Uncompressed, c.Snappy, c.Gzip, c.Zstd, c.Uncompressed, c.Brotli, c.Lz4Raw}
	return []theirs.WriterProperty{
		theirs.WithDataPageSize(300), theirs.WithBatchSize(64), theirs.WithMaxRowGroupLength(400),
		theirs.WithDataPageVersion(theirs.DataPageVersion(seed % 2)), theirs.WithCompression(codecs[seed%7]),
		theirs.WithDictionaryDefault(seed%3 != 0), theirs.WithDictionaryPageSizeLimit(200 << (seed % 5 * 2)),
		theirs.WithPageIndexEnabled(true),
	}
}

func TestArrowGosFilesKeepEveryOtherRow(t *testing.T) {
	l := newLake(t)
	for seed := range uint64(84) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l.t = t
			g := arrowtest.New(seed, mem)
			g.Plain = true
			batch, want := g.Batch(theirColumns(g), 1+g.IntN(1000))
			l.writeTheirs("a", batch, theirLayout(seed)...)
			want = rewriteTwice(l, g, want)
			if len(want[0]) > 0 && !reflect.DeepEqual(tableValues(l.theirTable("a")), want) {
				t.Error("arrow-go reads other values")
			}
		})
	}
}

const marker = "zzMARKER"

// markedBatch has the marker, as the greatest value, in each column of the marked rows.
func markedBatch(rows int, marked []Range) arrow.RecordBatch {
	b := array.NewRecordBuilder(mem, arrow.NewSchema([]arrow.Field{
		{Name: "unique", Type: arrow.BinaryTypes.String},
		{Name: "few", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "list", Type: arrow.ListOf(arrow.BinaryTypes.String), Nullable: true},
		{Name: "category", Type: &arrow.DictionaryType{
			IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String,
		}},
	}, nil))
	for row := range int64(rows) {
		word := fmt.Sprint("word", row%5)
		if slices.ContainsFunc(marked, func(r Range) bool { return r.Start <= row && row < r.End }) {
			word = marker
		}
		b.Field(0).(*array.StringBuilder).Append(fmt.Sprint(word, row))
		b.Field(1).(*array.StringBuilder).Append(word)
		list := b.Field(2).(*array.ListBuilder)
		list.Append(true)
		list.ValueBuilder().(*array.StringBuilder).AppendValues([]string{"a", word, word}[:2+row%2], nil)
		must(0, b.Field(3).(*array.BinaryDictionaryBuilder).AppendString(word))
	}
	return b.NewRecordBatch()
}

func TestNoByteHoldsAnEncryptedOrADroppedValue(t *testing.T) {
	marked := []Range{{Start: 7, End: 9}, {Start: 399, End: 401}}
	l := newLake(t)
	for seed := range uint64(12) {
		plain := theirs.WithCompression(theirCodecs.Codecs.Uncompressed)
		bloom := []theirs.WriterProperty{
			plain, theirs.WithBloomFilterEnabled(true), theirs.WithMaxBloomFilterBytes(4096),
		}
		l.writeTheirs("a", markedBatch(1000, marked), append(theirLayout(seed), bloom...)...)
		columns, want := l.open("a").Footer.Columns, l.values("a")
		if !bytes.Contains(l.bytes("a"), []byte(marker)) {
			t.Fatal("the source does not show the marker")
		}

		p := protection(columns, every)
		p.EncryptFooter = seed >= 6
		l.rewrite("a", "encrypted", p)
		l.expectValues("encrypted", want)
		l.rewrite("a", "erased", l.same("a"), marked...)
		l.expectValues("erased", without(want, marked))
		for _, name := range []string{"encrypted", "erased"} {
			if bytes.Contains(l.bytes(name), []byte(marker)) {
				t.Errorf("seed %d: the %s file holds the marker", seed, name)
			}
		}
	}
}

// largeFile has several blocks, and chunks of several pages.
func largeFile(l *lake, rows int, codec compress.Codec, groupBytes int64) write.Plan {
	columns := []contract.Column{
		{Name: "id", Type: scalar.Type{Kind: scalar.Int64}},
		{Name: "email", Type: scalar.Type{Kind: scalar.String}},
		{Name: "amount", Type: scalar.Type{Kind: scalar.Float64}},
	}
	b := array.NewRecordBuilder(mem, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "email", Type: arrow.BinaryTypes.String},
		{Name: "amount", Type: arrow.PrimitiveTypes.Float64},
	}, nil))
	var batches []arrow.RecordBatch
	for row := range uint64(rows) {
		noise := row * row * 0x9e3779b97f4a7c15
		b.Field(0).(*array.Int64Builder).Append(int64(row))
		b.Field(1).(*array.StringBuilder).Append(fmt.Sprintf("%x@example.com", noise))
		b.Field(2).(*array.Float64Builder).Append(float64(noise >> 11))
		if (row+1)%10_000 == 0 {
			batches = append(batches, b.NewRecordBatch())
		}
	}
	plan := l.plan(protection(columns, none))
	plan.Codec = codec
	plan.RowGroupBytes = groupBytes
	l.write("a", plan, batches...)
	return plan
}

func TestAFileOfManyBlocks(t *testing.T) {
	l := newLake(t)
	plan := largeFile(l, 300_000, compress.None, 8<<20)
	drop := []Range{{Start: 5, End: 100_000}}
	l.rewrite("a", "b", protection(plan.Contract.Columns, func(leaf int) bool { return leaf == 1 }), drop...)
	l.expectValues("b", without(l.values("a"), drop))
}

func BenchmarkFile(b *testing.B) {
	l := newLake(b)
	plan := largeFile(l, 3_000_000, compress.Snappy, 64<<20)
	encrypted := protection(plan.Contract.Columns, every)
	l.rewrite("a", "sealed", encrypted)
	for _, tc := range []struct {
		name, source string
		drop         []Range
	}{
		{"encrypt", "a", nil},
		{"renew", "sealed", nil},
		{
			"erase", "sealed", []Range{
				{Start: 1, End: 2}, {Start: 1_500_000, End: 1_500_001}, {Start: 2_999_998, End: 2_999_999},
			},
		},
	} {
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.SetBytes(l.rewrite(tc.source, "b", encrypted, tc.drop...).Bytes)
			}
		})
	}
}
