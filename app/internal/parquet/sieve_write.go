package parquet

import (
	"math/bits"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A rebuilder makes version 1 pages of the runs that a sieve keeps. Values that had a
// dictionary have one still, and no page has an encoding that the chunk's readers might not know.
type rebuilder struct {
	*sieve
	// values are those of the new dictionary, as PLAIN.
	values        []byte
	valueCount    int
	renumbered    []uint32
	indexBits     uint
	indexEncoding format.Encoding

	page    run
	indexed bool // whether the page has indices
	encoder valueEncoder
	scratch scratch

	summary pageSummary
	hashes  valueHashes // if the chunk had a Bloom filter
	// splitsRow is set if a page begins inside a row, which a page index cannot say.
	splitsRow bool
}

// rebuild follows findUsedValues.
func (s *sieve) rebuild() (*rebuilder, error) {
	b := &rebuilder{sieve: s, encoder: valueEncoder{gaveUp: true}, scratch: scratch{body: s.body}}
	b.encoder.noDeltas = !slices.Contains(s.from.meta.Encodings, format.DeltaBinaryPacked)
	if err := b.putDictionary(); err != nil {
		return nil, err
	}
	r := s.newReader()
	if err := r.advance(); err != nil {
		return nil, err
	}
	if err := s.walk(r, b.add); err != nil {
		return nil, err
	}
	if err := b.endPage(); err != nil {
		return nil, err
	}
	s.inflated = r.storage
	s.body = b.scratch.body
	if !s.knowsOrder() {
		b.summary.extremes = extremes{}
		b.summary.isUnbounded = true
	}
	s.to.meta.Statistics = b.summary.extremes.statistics(s.to.leaf, b.summary.nulls)
	return b, nil
}

// knowsOrder reports whether [extremes] orders the leaf's stored values as the footer says that they are ordered.
func (s *sieve) knowsOrder() bool {
	l, e := s.from.leaf, s.elements[s.from.leaf.index]
	switch {
	case !s.from.ordered, l.IsInt96(), l.Type.Kind == scalar.Null:
		return false
	case l.Annotation == "None":
		return e.Logical == nil && e.Converted == nil && l.Type.Kind != scalar.Float16
	}
	return l.Physical != format.ByteArray || l.Type.Kind != scalar.Decimal
}

func (b *rebuilder) putDictionary() error {
	plain, count, renumbered := b.usedValues()
	b.dictionary = valueDecoder{}
	if count == 0 {
		return nil
	}
	b.renumbered = renumbered
	b.indexBits = max(1, uint(bits.Len(uint(count-1))))
	b.indexed = true
	b.indexEncoding = format.RLEDictionary
	header := &format.DictionaryPageHeader{NumValues: int32(count), Encoding: format.Plain}
	if !slices.Contains(b.from.meta.Encodings, format.RLEDictionary) {
		b.indexEncoding = format.PlainDictionary
		header.Encoding = format.PlainDictionary
	}
	b.values, b.valueCount = plain, count
	b.hash(plain, count)
	return b.pack(b.to, format.PageHeader{Type: format.DictionaryPage, Dictionary: header}, slices.Clone(plain))
}

func (b *rebuilder) hash(plain []byte, count int) {
	if b.from.hasFilter() {
		b.hashes.add(b.to.leaf, plain, count)
	}
}

func (b *rebuilder) add(r run) error {
	p := &b.page
	indexed := r.indices != nil || (r.values == 0 && b.indexed)
	// A page ends between rows, unless a row is very long.
	pages := 1
	if r.reps != nil && r.reps[0] != 0 {
		pages = 16
	}
	if indexed != b.indexed || len(p.plain) >= pages*pageBytes || p.entries >= pages*pageEntries {
		if err := b.endPage(); err != nil {
			return err
		}
	}
	b.indexed = indexed
	p.entries += r.entries
	p.values += r.values
	p.reps = append(p.reps, r.reps...)
	p.defs = append(p.defs, r.defs...)
	p.plain = append(p.plain, r.plain...)
	for _, index := range r.indices {
		p.indices = append(p.indices, b.renumbered[index])
	}
	return nil
}

func (b *rebuilder) endPage() error {
	p, s, l := &b.page, &b.scratch, b.to.leaf
	if p.entries == 0 {
		return nil
	}
	s.body = appendLevels(s.body[:0], p.reps, l.node.rep)
	s.body = appendLevels(s.body, p.defs, l.node.def)
	p.plain = slices.Grow(p.plain, encoding.Slack)
	used := b.indexEncoding
	if b.indexed {
		s.body = encoding.AppendRLE(append(s.body, byte(b.indexBits)), p.indices, b.indexBits)
		p.plain = appendChosen(p.plain, l, b.values, b.valueCount, p.indices)
	} else {
		used = b.encoder.encode(s, l, p.plain, p.values, false)
		b.hash(p.plain, p.values)
	}
	header := headerV1(p.entries, used)
	b.summary.add(l, p.plain, rowsIn(p.entries, p.reps), p.entries-p.values)
	b.splitsRow = b.splitsRow || (len(p.reps) > 0 && p.reps[0] != 0)
	*p = run{reps: p.reps[:0], defs: p.defs[:0], indices: p.indices[:0], plain: p.plain[:0]}
	return b.pack(b.to, header, s.body)
}
