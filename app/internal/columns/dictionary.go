package columns

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// KeepingDictionaries returns the plain schema to, but with the type that from has wherever that is
// a dictionary of values that are not nested. [Conform] expands no such dictionary, and [Expand] does.
// If there is none it returns to itself.
func KeepingDictionaries(to, from *arrow.Schema) *arrow.Schema {
	fields, kept := keepingInFields(to.Fields(), func(name string) (arrow.Field, bool) {
		if found := from.FieldIndices(name); len(found) > 0 {
			return from.Field(found[0]), true
		}
		return arrow.Field{}, false
	})
	if !kept {
		return to
	}
	return arrow.NewSchema(fields, nil)
}

func keepingInFields(to []arrow.Field, named func(string) (arrow.Field, bool)) (fields []arrow.Field, kept bool) {
	for _, field := range to {
		if from, ok := named(field.Name); ok {
			plain := field.Type
			field.Type = keeping(plain, from.Type)
			kept = kept || field.Type != plain
		}
		fields = append(fields, field)
	}
	return fields, kept
}

// keeping returns to itself if it keeps no dictionary.
func keeping(to, from arrow.DataType) arrow.DataType {
	if to.ID() == arrow.NULL {
		return to
	}
	switch from := storage(from).(type) {
	case *arrow.DictionaryType:
		if _, isNested := to.(arrow.NestedType); !isNested {
			return from
		}
	case *arrow.StructType:
		if fields, kept := keepingInFields(to.(*arrow.StructType).Fields(), from.FieldByName); kept {
			return arrow.StructOf(fields...)
		}
	case *arrow.MapType:
		plain := to.(*arrow.MapType)
		key, item := keeping(plain.KeyType(), from.KeyType()), keeping(plain.ItemType(), from.ItemType())
		if key != plain.KeyType() || item != plain.ItemType() {
			return arrow.MapOf(key, item)
		}
	case arrow.ListLikeType:
		plain := to.(arrow.ListLikeType).Elem()
		if item := keeping(plain, from.Elem()); item != plain {
			return arrow.ListOf(item)
		}
	}
	return to
}

// Expand brings to the plain schema to a batch that [Conform] made for [KeepingDictionaries] of it.
func Expand(mem memory.Allocator, to *arrow.Schema, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	if batch.Schema() == to {
		batch.Retain()
		return batch, nil
	}
	rows := selection{n: int(batch.NumRows())}
	return build(to, rows.n, func(i int) arrow.ArrayData {
		column := batch.Column(i)
		if column.DataType() != to.Field(i).Type {
			return take(mem, to.Field(i).Type, column, rows)
		}
		column.Data().Retain()
		return column.Data()
	})
}

// takeIndices returns some rows of a dictionary array, which share its dictionary.
func takeIndices(mem memory.Allocator, arr *array.Dictionary, rows selection) arrow.ArrayData {
	indices := take(mem, arr.Indices().DataType(), arr.Indices(), rows)
	defer indices.Release()
	entries := arr.Data().Dictionary().(*array.Data)
	return array.NewDataWithDictionary(
		arr.DataType(), rows.n, indices.Buffers(), indices.NullN(), indices.Offset(), entries)
}

// entriesOf returns the entry of the dictionary that each row has, or -1 for a null. It uses the room in at.
func entriesOf(arr *array.Dictionary, rows selection, at []int) []int {
	at = slices.Grow(at[:0], rows.n)[:rows.n]
	switch indices := fixedBytes(arr.Indices()); width(arr.Indices().DataType()) {
	case 1:
		pick(at, indices, rows)
	case 2:
		pick(at, arrow.GetData[uint16](indices), rows)
	case 4:
		pick(at, arrow.GetData[uint32](indices), rows)
	default:
		pick(at, arrow.GetData[uint64](indices), rows)
	}
	if arr.Data().NullN() != 0 {
		for i := range at {
			if row := rows.index(i); row >= 0 && arr.IsNull(row) {
				at[i] = -1
			}
		}
	}
	return at
}

func pick[T uint8 | uint16 | uint32 | uint64](at []int, indices []T, rows selection) {
	for i := range at {
		at[i] = -1
		if row := rows.index(i); row >= 0 {
			at[i] = int(indices[row])
		}
	}
}

// A verdict on an entry of a dictionary is a set of these bits, or 0 if no row has had the entry yet.
type verdict = byte

const (
	isJudged verdict = 1 << iota
	isNull
	// breaksFirstRule is followed by a bit for each further rule of the column, which has five at most.
	breaksFirstRule
)

// verdicts are on the dictionary of one batch, whose caller may fill the same memory with another. Only entries
// that rows have are judged, and only those are forgotten, so a small batch pays nothing for its dictionary's size.
type verdicts struct {
	ofEntry []verdict
	judged  []int

	// Room that each batch uses again.
	entries []int
	ofRow   []verdict
}

func (v *verdicts) turnTo(dictionary arrow.ArrayData) {
	for _, entry := range v.judged {
		v.ofEntry[entry] = 0
	}
	v.judged = v.judged[:0]
	v.ofEntry = slices.Grow(v.ofEntry[:0], dictionary.Len())[:dictionary.Len()]
}

// judgeRows returns the verdict on each row of a dictionary array, and all their bits together.
// expanded is the same rows in their plain type, or nil.
func (k *checked) judgeRows(
	ctx context.Context, arr *array.Dictionary, expanded arrow.Array,
) (rows []verdict, all verdict) {
	v := &k.verdicts
	v.turnTo(arr.Data().Dictionary())
	v.entries = entriesOf(arr, selection{n: arr.Len()}, v.entries)
	for _, entry := range v.entries {
		if entry >= 0 && v.ofEntry[entry] == 0 {
			v.ofEntry[entry] = isJudged
			v.judged = append(v.judged, entry)
		}
	}
	switch {
	case expanded != nil && 2*len(v.judged) > arr.Len(): // to gather them again would cost more than it saves
		k.judgeValues(ctx, expanded, v.entries)
	case len(v.judged) > 0:
		k.judgeEntries(ctx, arr.Dictionary(), v.judged)
	}
	v.ofRow = slices.Grow(v.ofRow[:0], arr.Len())[:arr.Len()]
	for row, entry := range v.entries {
		v.ofRow[row] = isNull
		if entry >= 0 {
			v.ofRow[row] = v.ofEntry[entry]
		}
		all |= v.ofRow[row]
	}
	return v.ofRow, all
}

func (k *checked) judgeEntries(ctx context.Context, dictionary arrow.Array, entries []int) {
	data := take(memory.DefaultAllocator, k.plain, dictionary, listed(entries))
	defer data.Release()
	values := array.MakeFromData(data)
	defer values.Release()
	k.judgeValues(ctx, values, entries)
}

// judgeValues takes the entry of each value, or -1.
func (k *checked) judgeValues(ctx context.Context, values arrow.Array, entries []int) {
	ofEntry, pass := k.verdicts.ofEntry, k.pass[:len(entries)]
	for n, r := range k.rules {
		r.test(ctx, values, pass)
		for i, passes := range pass {
			if passes == 0 && entries[i] >= 0 {
				ofEntry[entries[i]] |= breaksFirstRule << n
			}
		}
	}
	if values.NullN() > 0 {
		for i, entry := range entries {
			if entry >= 0 && values.IsNull(i) {
				ofEntry[entry] = isJudged | isNull
			}
		}
	}
}
