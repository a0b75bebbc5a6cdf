package parquet

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	theirs "github.com/apache/arrow-go/v18/parquet"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// An indexedFile is read by way of its indexes.
type indexedFile struct {
	*File
	stored []byte
	// leftOut counts the bytes of pages that were not needed.
	leftOut int64
}

func openIndexed(t testing.TB, stored []byte) *indexedFile {
	t.Helper()
	f, err := Open(stored, int64(len(stored)), selfKeys)
	if err != nil {
		t.Fatal(err)
	}
	return &indexedFile{File: f, stored: stored}
}

func (f *indexedFile) fetch(offset int64, p []byte) error {
	copy(p, f.stored[offset:])
	return nil
}

func (f *indexedFile) bytesAt(p *Piece) []byte { return slices.Clone(f.stored[p.Offset:][:p.Length]) }

// consult returns a chunk with its offset index set, and what its other indexes say.
func (f *indexedFile) consult(group, leaf int) (c *Chunk, pages []PageStats, bits bloom.Filter, err error) {
	c, err = f.Chunk(group, leaf, selfKeys)
	if err != nil {
		return nil, nil, nil, err
	}
	var offsetsErr, boundsErr, bitsErr error
	if piece := c.OffsetIndex(); piece != nil {
		offsetsErr = c.SetOffsetIndex(f.bytesAt(piece))
	}
	if piece := c.ColumnIndex(); piece != nil {
		pages, boundsErr = c.PageStats(f.bytesAt(piece))
	}
	piece, err := c.BloomFilter(f.fetch, 1<<20)
	if piece != nil {
		bits, bitsErr = c.OpenBloomFilter(f.bytesAt(piece))
	}
	return c, pages, bits, errors.Join(err, offsetsErr, boundsErr, bitsErr)
}

// read decodes some rows twice, first as a preview. It holds at most window bytes of each piece at first.
func (f *indexedFile) read(group int, rows Rows, leastGap, window int64) (preview, values [][]any, err error) {
	var chunks []*Chunk
	for leaf := range f.Leaves {
		c, _, _, err := f.consult(group, leaf)
		if err != nil {
			return nil, nil, err
		}
		c.Narrow(rows, leastGap)
		f.leftOut += c.Length
		for _, piece := range c.Pieces() {
			f.leftOut -= piece.Length
			piece.Data = f.bytesAt(piece)[:min(piece.Length, window)]
		}
		chunks = append(chunks, c)
	}
	preview, err = f.valuesIn(f.Preview(group, chunks, f.fetch, mem), rows)
	if err == nil {
		values, err = f.valuesIn(f.Decode(group, chunks, f.fetch, mem), rows)
	}
	return preview, values, err
}

func (f *indexedFile) valuesIn(g *Group, rows Rows) ([][]any, error) {
	defer g.Close()
	g.Only(rows)
	values := make([][]any, len(f.Columns))
	for {
		batch, err := g.Next()
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		for i, column := range batch.Columns() {
			values[i] = append(values[i], arrowtest.Values(column)...)
		}
	}
}

func someRows(r *rand.Rand, of int64) (rows Rows) {
	for start := r.Int64N(of) * r.Int64N(2); start < of; start += r.Int64N(of) {
		end := min(of, start+1+r.Int64N(1+of/8)*r.Int64N(2))
		rows = rows.Plus(Range{Start: start, End: end}, 0)
		start = end
	}
	return rows
}

// expectAnyRows returns the bytes that the indexes saved.
func expectAnyRows(t *testing.T, stored []byte, all [][]any, r *rand.Rand, tries int) int64 {
	t.Helper()
	f := openIndexed(t, stored)
	var before int64
	for group := range f.Groups() {
		for range tries {
			rows := someRows(r, f.GroupRows(group))
			want := make([][]any, len(all))
			for i := range all {
				for _, each := range rows {
					want[i] = append(want[i], all[i][before+each.Start:before+each.End]...)
				}
			}
			preview, got, err := f.read(group, rows, []int64{0, 700}[r.IntN(2)], []int64{0, 40, 1 << 30}[r.IntN(3)])
			if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(preview, want) {
				t.Fatalf("row group %d, rows %v: error %v, or other values", group, rows, err)
			}
		}
		before += f.GroupRows(group)
	}
	return f.leftOut
}

// theirIndexes seals every other file.
func theirIndexes(seed uint64) []theirs.WriterProperty {
	props := []theirs.WriterProperty{
		theirs.WithPageIndexEnabled(true), theirs.WithBloomFilterEnabled(true), theirs.WithBloomFilterNDV(700),
	}
	if key := string(keyNumber(0).Bytes); seed%4 >= 2 {
		sealed := theirs.NewFileEncryptionProperties(key, theirs.WithFooterKeyMetadata(key))
		props = append(props, theirs.WithEncryptionProperties(sealed))
	}
	return props
}

func TestAnyRowsOfArrowGosFilesCanBeReadAlone(t *testing.T) {
	var leftOut [4]int64
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var props []theirs.WriterProperty
			if seed%5 != 0 {
				props = theirIndexes(seed)
			}
			stored, all := theirFile(t, seed, 1000, props...)
			leftOut[seed%4] += expectAnyRows(t, stored, all, rand.New(rand.NewPCG(seed, 1)), 4)
		})
	}
	if slices.Contains(leftOut[:], 0) {
		t.Errorf("the indexes of some kind of file saved nothing: %v", leftOut)
	}
}

// longTexts has a plaintext column, a sealed one and a sealed list, each of several pages.
func longTexts(t testing.TB) (stored []byte, all [][]any) {
	text := scalar.Type{Kind: scalar.String}
	items := []contract.Column{{Name: "element", Type: text}}
	columns := []contract.Column{
		{Name: "open", Type: text, Lookup: true}, {Name: "sealed", Type: text, Lookup: true},
		{Name: "list", Type: scalar.Type{Kind: scalar.List}, Children: items},
	}
	var batches []arrow.RecordBatch
	all = make([][]any, len(columns))
	for row := range 24 {
		value := fmt.Sprintf("%02d%s", row, strings.Repeat("x", 100<<10))
		line := fmt.Sprintf(`[{"open": %[1]q, "sealed": "y%[2]s", "list": [%[1]q, null]}]`, value, value)
		batch, _, err := array.RecordFromJSON(mem, schema.Arrow(columns), strings.NewReader(line))
		if err != nil {
			t.Fatal(err)
		}
		batches = append(batches, batch)
		for i, column := range batch.Columns() {
			all[i] = append(all[i], arrowtest.Values(column)...)
		}
	}
	opts := WriterOptions{
		Columns: columns, RowGroupBytes: 1 << 30,
		FooterKey: keyNumber(0), LeafKeys: []*Key{nil, keyNumber(1), keyNumber(2)},
	}
	return write(t, opts, batches...), all
}

func TestAnyRowsOfOurFilesCanBeReadAlone(t *testing.T) {
	stored, all := longTexts(t)
	if expectAnyRows(t, stored, all, rand.New(rand.NewPCG(1, 1)), 12) == 0 {
		t.Error("the indexes saved nothing")
	}
}

// expectEveryValue holds each value of a flat column to its page's bounds and to the Bloom filter.
func expectEveryValue(t *testing.T, stored []byte) (bounded, hashed int) {
	t.Helper()
	f := openIndexed(t, stored)
	for group := range f.Groups() {
		for leaf, l := range f.Leaves {
			if len(l.Path) > 1 || l.Type.Kind == scalar.Null || l.Type.Kind == scalar.Boolean {
				continue
			}
			c, pages, bits, err := f.consult(group, leaf)
			if err != nil {
				t.Fatal(err)
			}
			batch, err := f.Decode(group, []*Chunk{c}, f.fetch, mem).Next()
			if err != nil {
				t.Fatal(err)
			}
			for row := range batch.NumRows() {
				var page PageStats
				if i := slices.IndexFunc(pages, func(p PageStats) bool { return row < p.Rows.End }); i >= 0 {
					page = pages[i]
				}
				v, isNull := valueAt(batch.Column(0), int(row), l.Type)
				if (isNull && page.Stats.NoNull) || (!isNull && page.Stats.AllNull) {
					t.Fatalf("%s, row %d: the page's nulls are wrong", l.Type, row)
				}
				if isNull || v.Float != v.Float {
					continue
				}
				if page.Stats.Bounds.Min != nil {
					bounded++
				}
				hashes := l.BloomHashes(v, l.Type)
				if bits != nil && hashes != nil {
					hashed++
					if !slices.ContainsFunc(hashes, bits.MayHave) {
						t.Fatalf("%s, row %d: the Bloom filter lacks it", l.Type, row)
					}
				}
				if !page.Stats.Bounds.Contains(v) {
					t.Fatalf("%s, row %d: it is outside its page's bounds", l.Type, row)
				}
			}
		}
	}
	return bounded, hashed
}

func valueAt(arr arrow.Array, row int, t scalar.Type) (v scalar.Value, isNull bool) {
	if arr.IsNull(row) {
		return v, true
	}
	buffers := arr.Data().Buffers()
	if width := arrowWidth(t); width > 0 {
		return schema.Value(t, buffers[1].Bytes()[row*width:][:width]), false
	}
	offsets := view[int32](buffers[1].Bytes())
	return schema.Value(t, buffers[2].Bytes()[offsets[row]:offsets[row+1]]), false
}

func TestNoIndexRulesOutAValueThatIsThere(t *testing.T) {
	totals := map[string]int{}
	count := func(kind string, stored []byte) {
		bounded, hashed := expectEveryValue(t, stored)
		totals[kind+", bounded"] += bounded
		totals[kind+", hashed"] += hashed
	}
	for seed := range uint64(60) {
		g := arrowtest.New(seed, mem)
		g.Plain = true
		opts := WriterOptions{Columns: g.Columns(8, 0), RowGroupBytes: 1 << 20, FooterKey: keyNumber(0)}
		for i := range opts.Columns {
			opts.Columns[i].Lookup = true
			opts.LeafKeys = append(opts.LeafKeys, []*Key{nil, keyNumber(1)}[i%2])
		}
		batch, _ := g.Batch(opts.Columns, 40)
		count("ours", write(t, opts, batch))
		stored, _ := theirFile(t, seed, 300, theirIndexes(seed)...)
		count(fmt.Sprint("theirs, sealed ", seed%4 >= 2), stored)
	}
	for kind, total := range totals {
		if total == 0 {
			t.Errorf("no value is %s", kind)
		}
	}
}

func TestAValueOfAWiderTypeIsHashedAsItIsStored(t *testing.T) {
	cents := scalar.Type{Kind: scalar.Decimal, Precision: 5, Scale: 2}
	leaf := &Leaf{Type: cents, stored: cents, Physical: format.Int32, width: 4}
	got := leaf.BloomHashes(scalar.Int(-12300), scalar.Type{Kind: scalar.Decimal, Precision: 30, Scale: 4})
	if want := bloom.Hash(plainNumber[int32](-123)); !slices.Equal(got, []uint64{want}) {
		t.Errorf("got %v, want %v", got, want)
	}
	days := scalar.Type{Kind: scalar.Date32}
	leaf = &Leaf{Type: days, stored: days, Physical: format.Int32, width: 4, calendar: julian}
	if got := leaf.BloomHashes(scalar.Int(-200_000), days); got != nil {
		t.Errorf("a Julian date has the hashes %v", got)
	}
}

func TestABloomFilterNeedsNoLength(t *testing.T) {
	stored, _ := longTexts(t)
	f := openIndexed(t, stored)
	for leaf := range 2 {
		c, _, _, _ := f.consult(0, leaf)
		want, _ := c.BloomFilter(f.fetch, 1<<20)
		c.meta.BloomFilterLength = 0
		if got, err := c.BloomFilter(f.fetch, 1<<20); err != nil || want == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("leaf %d: got %+v, %v, want %+v", leaf, got, err, want)
		}
	}
}

func TestNoDamageToOurIndexesIsBelieved(t *testing.T) {
	stored, _ := longTexts(t)
	f := openIndexed(t, stored)
	for leaf := range 2 {
		fresh, _ := f.Chunk(0, leaf, selfKeys)
		bits, _ := fresh.BloomFilter(f.fetch, 1<<20)
		for kind, piece := range []*Piece{fresh.OffsetIndex(), fresh.ColumnIndex(), bits} {
			for at := piece.Offset; at < piece.Offset+piece.Length; at++ {
				stored[at] ^= 4
				c, pages, bits, err := f.consult(0, leaf)
				stored[at] ^= 4
				isUsed := []bool{c.locations != nil, pages != nil, bits != nil}[kind]
				if isSealed := leaf == 1; isUsed || errors.Is(err, ports.ErrCorrupt) != isSealed {
					t.Fatalf("leaf %d, index %d, byte %d: used %t, error %v", leaf, kind, at, isUsed, err)
				}
			}
		}
	}
}

// A forger can mend the checksum of a plaintext column's index.
func TestAForgedOffsetIndexMovesNoSealedValue(t *testing.T) {
	stored, all := longTexts(t)
	f := openIndexed(t, stored)
	c, _, _, _ := f.consult(0, 0)
	forge := func(pages ...int) {
		index := format.OffsetIndex{Pages: slices.Clone(c.locations)}
		for _, page := range pages {
			index.Pages[page].FirstRow++
		}
		forged := format.Append(nil, index)
		copy(stored[c.entry.OffsetIndexOffset:], append(forged, checksumOf(forged)...))
	}
	row := c.locations[1].FirstRow + 2
	rows := Rows{{Start: row, End: row + 1}}
	forge(1)
	if _, _, err := f.read(0, rows, 0, 1<<30); !errors.Is(err, ports.ErrCorrupt) {
		t.Errorf("a page with more rows than its index says gave %v", err)
	}
	forge(1, 2) // the page keeps its count of rows
	_, got, err := f.read(0, rows, 0, 1<<30)
	if err != nil || !reflect.DeepEqual(got[1:], [][]any{all[1][row : row+1], all[2][row : row+1]}) {
		t.Errorf("error %v, or the sealed values of another row", err)
	}
}

// FuzzIndexes starts from another writer's files, whose indexes have no checksums, and from drafts of ours.
func FuzzIndexes(f *testing.F) {
	for seed := range uint64(draftSeeds) {
		file, _ := theirFile(f, seed, 200, theirs.WithPageIndexEnabled(true), theirs.WithBloomFilterEnabled(true),
			theirs.WithBloomFilterNDV(10))
		draft, _ := draftFile(f, seed)
		f.Add(file, seed)
		f.Add(draft, seed)
	}
	f.Fuzz(func(t *testing.T, draft []byte, seed uint64) {
		stored := sealDraft(t, draft)
		footer, err := Open(stored, int64(len(stored)), selfKeys)
		if err != nil || len(footer.Leaves) == 0 {
			return
		}
		file := &indexedFile{File: footer, stored: stored}
		for group := range min(footer.Groups(), 4) {
			rows := someRows(rand.New(rand.NewPCG(seed, 0)), max(1, min(footer.GroupRows(group), 1000)))
			_, _, err := file.read(group, rows.And(footer.AllRows(group)), 0, 64)
			if errors.Is(err, parallel.ErrPanic) {
				t.Fatal(err)
			}
		}
	})
}
