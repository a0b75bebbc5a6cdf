package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	theirs "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// indexedRows has several pages of each column: PLAIN, with a dictionary, of only nulls, and in lists.
type indexedRows struct {
	numbers [][]int64 // none for a null
	words   [][]string
	lists   [][]int64
}

func newIndexedRows() (r indexedRows) {
	random := rand.New(rand.NewPCG(1, 1))
	for row := range 300_000 {
		var number, list []int64
		if row < 130_000 || row > 280_000 {
			number = []int64{int64(row/1000 - 50)}
		}
		for range random.IntN(3) {
			list = append(list, int64(row)+random.Int64N(100))
		}
		word := fmt.Sprint(row)
		if row%1000 == 999 {
			word = strings.Repeat("é", 40) + word
		}
		r.numbers = append(r.numbers, number)
		r.words = append(r.words, []string{word})
		r.lists = append(r.lists, list)
	}
	return r
}

var indexedColumns = []contract.Column{
	{Name: "number", Type: scalar.Type{Kind: scalar.Int64}, Lookup: true},
	{Name: "word", Type: scalar.Type{Kind: scalar.String}, Lookup: true},
	{Name: "list", Type: scalar.Type{Kind: scalar.List}, Children: []contract.Column{
		{Name: "element", Type: scalar.Type{Kind: scalar.Int64}},
	}},
}

func (r indexedRows) batch() arrow.RecordBatch {
	b := array.NewRecordBuilder(mem, schema.Arrow(indexedColumns))
	lists := b.Field(2).(*array.ListBuilder)
	for row, number := range r.numbers {
		b.Field(0).(*array.Int64Builder).AppendValues(number, nil)
		if number == nil {
			b.Field(0).AppendNull()
		}
		b.Field(1).(*array.StringBuilder).Append(r.words[row][0])
		lists.Append(true)
		lists.ValueBuilder().(*array.Int64Builder).AppendValues(r.lists[row], nil)
	}
	return b.NewRecordBatch()
}

func (r indexedRows) without(drop Range) indexedRows {
	from, to := int(drop.Start), int(drop.End)
	return indexedRows{
		slices.Delete(slices.Clone(r.numbers), from, to),
		slices.Delete(slices.Clone(r.words), from, to),
		slices.Delete(slices.Clone(r.lists), from, to),
	}
}

// expectIndexes has arrow-go read the page indexes and the Bloom filters of a file of one row group.
func expectIndexes(t *testing.T, stored []byte, want indexedRows, absentWord string) {
	t.Helper()
	stored = withIndexOffsets(t, stored)
	props := theirs.NewReaderProperties(mem)
	props.FileDecryptProps = theirs.NewFileDecryptionProperties(
		theirs.WithKeyRetriever(theirKeys{}), theirs.WithPlaintextAllowed())
	r, err := file.NewParquetReader(bytes.NewReader(stored), file.WithReadProps(props))
	if err != nil {
		t.Fatal(err)
	}
	pages, err := r.GetPageIndexReader().RowGroup(0)
	if err != nil {
		t.Fatal(err)
	}
	number := func(plain []byte) int64 { return view[int64](slices.Clone(plain))[0] }
	expectBounds(t, pages, 0, want.numbers, number)
	expectBounds(t, pages, 1, want.words, func(plain []byte) string { return string(plain) })
	expectBounds(t, pages, 2, want.lists, number)

	filters, err := r.GetBloomFilterReader().RowGroup(0)
	if err != nil {
		t.Fatal(err)
	}
	filterOf := func(leaf int) metadata.BloomFilter {
		filter, err := filters.GetColumnBloomFilter(leaf)
		if err != nil {
			t.Fatal(err)
		}
		return filter
	}
	numbers, words := filterOf(0), filterOf(1)
	hasWord := func(word string) bool {
		return words.CheckHash(metadata.GetHash(words.Hasher(), theirs.ByteArray(word)))
	}
	for row, word := range want.words {
		number := want.numbers[row]
		if !hasWord(word[0]) || (number != nil && !numbers.CheckHash(metadata.GetHash(numbers.Hasher(), number[0]))) {
			t.Fatalf("a Bloom filter lacks row %d", row)
		}
	}
	if hasWord(absentWord) || filterOf(2) != nil {
		t.Errorf("a Bloom filter has %q, or the list has one", absentWord)
	}
}

// withIndexOffsets gives a signed file the footer that we read it as having.
func withIndexOffsets(t *testing.T, stored []byte) []byte {
	f := openSource(t, stored).Footer
	if !f.Signed {
		return stored
	}
	footer := format.Append(nil, f.meta)
	footer = append(footer, f.footer.sign(footer, place{file: f.fileAAD}.aad(moduleFooter))...)
	footer = binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))
	return slices.Concat(stored[:f.dataEnd], footer, []byte(magicPlain))
}

func expectBounds[T cmp.Ordered](
	t *testing.T, r *metadata.RowGroupPageIndexReader, leaf int, rows [][]T, parse func([]byte) T,
) {
	t.Helper()
	offsets, err := r.GetOffsetIndex(leaf)
	if err != nil {
		t.Fatal(err)
	}
	bounds, err := r.GetColumnIndex(leaf)
	if err != nil {
		t.Fatal(err)
	}
	pages := offsets.GetPageLocations()
	if len(pages) < 3 {
		t.Fatalf("leaf %d has %d pages", leaf, len(pages))
	}
	for i, page := range pages {
		end := int64(len(rows))
		if i+1 < len(pages) {
			end = pages[i+1].FirstRowIndex
		}
		values := slices.Concat(rows[page.FirstRowIndex:end]...)
		if isNull := bounds.GetNullPages()[i]; isNull || len(values) == 0 {
			if !isNull || len(values) > 0 {
				t.Errorf("leaf %d, page %d has %d values, and null is %t", leaf, i, len(values), isNull)
			}
			continue
		}
		least, greatest := parse(bounds.GetMinValues()[i]), parse(bounds.GetMaxValues()[i])
		isCut := len(bounds.GetMaxValues()[i]) == maxIndexBoundBytes
		if least != slices.Min(values) || greatest < slices.Max(values) || (!isCut && greatest != slices.Max(values)) {
			t.Errorf("leaf %d, page %d has the bounds %v and %v", leaf, i, least, greatest)
		}
	}
}

func TestIndexesHoldThroughCopies(t *testing.T) {
	rows := newIndexedRows()
	plain := write(t, WriterOptions{Columns: indexedColumns, RowGroupBytes: 1 << 30}, rows.batch())
	expectIndexes(t, plain, rows, "absent")

	sealing := WriterOptions{FooterKey: keyNumber(0), LeafKeys: []*Key{nil, keyNumber(1), keyNumber(2)}}
	sealed, err := copyOf(openSource(t, plain), sealing)
	if err != nil {
		t.Fatal(err)
	}
	expectIndexes(t, sealed, rows, "absent")
	if bytes.Contains(sealed, []byte("éé")) {
		t.Error("a bound of a sealed column is in plaintext")
	}

	drop := Range{0, 20_000}
	sealing.LeafKeys[1] = keyNumber(3)
	fewer, err := copyOf(openSource(t, sealed), sealing, drop)
	if err != nil {
		t.Fatal(err)
	}
	expectIndexes(t, fewer, rows.without(drop), "0")
	if err := openSource(t, fewer).Authenticate(); err != nil {
		t.Error(err)
	}
}

func TestACutBoundStillBounds(t *testing.T) {
	const long = 2 * maxIndexBoundBytes
	for value, isBounded := range map[string]bool{
		strings.Repeat("a", long): true, "a" + strings.Repeat("世", long): true, strings.Repeat("\uD7FF", long): false,
		"a" + strings.Repeat("\U0010FFFF", long): true, strings.Repeat("\U0010FFFF", long): false,
		strings.Repeat("\xff", long): false, "\x00" + strings.Repeat("\xff", long): true,
	} {
		isText := utf8.ValidString(value)
		least := string(cutBound([]byte(value), isText))
		greatest, ok := upperBound([]byte(value), isText)
		isValid := !isText || (utf8.ValidString(least) && utf8.Valid(greatest))
		if least > value || ok != isBounded || (ok && string(greatest) < value) || !isValid {
			t.Errorf("%.8q has the bounds %q and %q", value, least, greatest)
		}
	}
}

func TestAPageWithNaNLeavesItsChunkWithNoBounds(t *testing.T) {
	leaf := &Leaf{Physical: format.Double, Type: scalar.Type{Kind: scalar.Float64}, width: 8}
	var s pageSummary
	s.add(leaf, bytesOf([]float64{1, 2}), 2, 0)
	s.add(leaf, bytesOf([]float64{3, math.NaN()}), 2, 0)
	if s.columnIndex() != nil || s.extremes.statistics(leaf, 0).Max != nil {
		t.Error("there are bounds")
	}
}

func TestAFullBloomFilterIsSeldomWrong(t *testing.T) {
	const values = 1 << 16 * 8 / 12 // the most that this size is chosen for
	filter := bloom.New(values)
	for i := range values {
		filter.Add(bloom.Hash(fmt.Append(nil, i)))
	}
	wrong := 0
	for i := range values {
		if filter.MayHave(bloom.Hash(fmt.Append(nil, -1-i))) {
			wrong++
		}
	}
	if len(filter) != 1<<16 || wrong > values/150 {
		t.Errorf("%d bytes are wrong about %d of %d values", len(filter), wrong, values)
	}
}

func TestAnotherWritersIndexesServeOnceWeHaveSealedThem(t *testing.T) {
	stored := theirWords(t, theirIndexes(0)...)
	for copies := 1; copies <= 2; copies++ {
		sealing := WriterOptions{FooterKey: keyNumber(0), LeafKeys: []*Key{keyNumber(copies)}}
		var err error
		if stored, err = copyOf(openSource(t, stored), sealing); err != nil {
			t.Fatal(err)
		}
		if bounded, hashed := expectEveryValue(t, stored); bounded != 60 || hashed != 60 {
			t.Errorf("after copy %d, %d of 60 values have bounds, and %d a Bloom filter", copies, bounded, hashed)
		}
	}
}
