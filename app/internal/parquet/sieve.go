package parquet

import (
	"bytes"
	"errors"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// sieveStep is how many level entries a sieve decodes at a time.
const sieveStep = 1024

// A sieve reads a chunk as levels and stored values, whatever they mean, and passes
// on those of the rows that stay. A chunk with a dictionary is read twice: first to
// find the values that are still used, which keep their order.
type sieve struct {
	*copier
	to   *chunkWriter
	from *Chunk
	rows int64
	drop []Range // rows of the row group

	// used has an element for each value in the dictionary, and dictionary has those values.
	used       []bool
	dictionary valueDecoder
}

// A run is some level entries, and the values among them: as indices, or else as PLAIN.
type run struct {
	entries, values int
	reps, defs      []uint8
	indices         []uint32
	plain           []byte
}

// newReader returns a reader that takes every value for mere bytes.
func (s *sieve) newReader() *chunkReader {
	raw := *s.from.leaf
	raw.Type = scalar.Type{Kind: scalar.Binary}
	return &chunkReader{
		pages:   streamPages(s.from, s.source.Fetch, &s.fetched),
		values:  valueDecoder{leaf: &raw, neverLengths: true},
		unread:  s.from.meta.NumValues,
		storage: s.inflated,
	}
}

var errAllUsed = errors.New("every value of the dictionary is used")

func (s *sieve) findUsedValues() error {
	r := s.newReader()
	defer func() { s.inflated = r.storage }()
	if err := r.advance(); err != nil {
		return err
	}
	if r.values.ends == nil {
		return nil
	}
	s.dictionary = r.values
	s.used = make([]bool, r.values.size)
	unused := len(s.used)
	err := s.walk(r, func(kept run) error {
		for _, index := range kept.indices {
			if !s.used[index] {
				s.used[index] = true
				unused--
			}
		}
		if unused == 0 {
			return errAllUsed
		}
		return nil
	})
	if errors.Is(err, errAllUsed) {
		return nil
	}
	return err
}

// walk visits the runs that stay, each of which lasts only for its call. r is at its first data page.
func (s *sieve) walk(r *chunkReader, visit func(run) error) error {
	rows := rowCounter{drop: s.drop}
	dictionary := r.values.ends
	var levels levelBuffer
	for r.left > 0 {
		all, err := levels.read(r)
		if err != nil {
			return err
		}
		if rows.begun == 0 && len(all.reps) > 0 && all.reps[0] != 0 {
			return errPage
		}
		for all.entries > 0 {
			entries, stays := rows.next(all)
			part := all.cut(entries, r.values.leaf.node.def)
			if err := levels.readValues(&part, &r.values); err != nil {
				return err
			}
			if !stays {
				continue
			}
			if err := visit(part); err != nil {
				return err
			}
		}
		if err := r.advance(); err != nil {
			return err
		}
		if ends := r.values.ends; ends != nil && (dictionary == nil || &ends[0] != &dictionary[0]) {
			return s.from.misplacedDictionary()
		}
	}
	if rows.begun != s.rows {
		return corrupt("its values do not fit the rows of its row group")
	}
	return nil
}

// cut takes the first entries off a run that has only levels.
func (r *run) cut(entries int, highest uint8) run {
	part := run{entries: entries, values: entries}
	r.entries -= entries
	if r.reps != nil {
		part.reps, r.reps = r.reps[:entries], r.reps[entries:]
	}
	if r.defs != nil {
		part.defs, r.defs = r.defs[:entries], r.defs[entries:]
		part.values = bytes.Count(part.defs, []byte{highest})
	}
	return part
}

// A rowCounter follows level entries through the rows that go and the rows that stay.
type rowCounter struct {
	drop  []Range
	begun int64 // how many rows have begun
	stays bool  // whether the last of them does
}

// next counts the first entries of a run that share a fate. The end of a row that began earlier comes by itself.
func (c *rowCounter) next(r run) (entries int, stays bool) {
	if r.reps != nil && r.reps[0] != 0 {
		if end := bytes.IndexByte(r.reps, 0); end >= 0 {
			return end, c.stays
		}
		return r.entries, c.stays
	}
	for len(c.drop) > 0 && c.drop[0].End <= c.begun {
		c.drop = c.drop[1:]
	}
	rows := int64(r.entries)
	c.stays = len(c.drop) == 0 || c.begun < c.drop[0].Start
	if !c.stays {
		rows = min(rows, c.drop[0].End-c.begun)
	} else if len(c.drop) > 0 {
		rows = min(rows, c.drop[0].Start-c.begun)
	}
	if r.reps == nil {
		c.begun += rows
		return int(rows), c.stays
	}
	end := c.begun + rows
	for i, level := range r.reps {
		if level != 0 {
			continue
		}
		if c.begun == end {
			return i, c.stays
		}
		c.begun++
	}
	return r.entries, c.stays
}

// A levelBuffer holds one step of a page.
type levelBuffer struct {
	reps, defs, booleans [sieveStep]uint8
	indices              [sieveStep]uint32
}

// read returns the page's next levels.
func (b *levelBuffer) read(r *chunkReader) (run, error) {
	n := r.values.leaf.node
	all := run{entries: min(r.left, sieveStep)}
	r.left -= all.entries
	if n.rep > 0 {
		all.reps = b.reps[:all.entries]
		if r.repsDecode.Read(all.reps) != nil || slices.Max(all.reps) > n.rep {
			return run{}, errPage
		}
	}
	if n.def > 0 {
		all.defs = b.defs[:all.entries]
		if r.defsDecode.Read(all.defs) != nil || slices.Max(all.defs) > n.def {
			return run{}, errPage
		}
	}
	return all, nil
}

// readValues gives a run its values. A boolean takes a byte.
func (b *levelBuffer) readValues(r *run, d *valueDecoder) error {
	if r.values == 0 {
		return nil
	}
	if !d.indexed {
		size, ok := plainLength(d.plain, r.values, d.leaf.width)
		if !ok {
			return errPage
		}
		r.plain, d.plain = d.plain[:size], d.plain[size:]
		return nil
	}
	indices := b.indices[:r.values]
	if d.indices.Read(indices) != nil || uint64(slices.Max(indices)) >= uint64(d.size) {
		return errPage
	}
	if d.leaf.Physical != format.Boolean {
		r.indices = indices
		return nil
	}
	r.plain = b.booleans[:r.values]
	for i, bit := range indices {
		r.plain[i] = uint8(bit)
	}
	return nil
}

// plainLength returns the bytes that the first n PLAIN values take, and whether there are so many.
func plainLength(plain []byte, n, width int) (size int, ok bool) {
	if width > 0 {
		return n * width, n <= len(plain)/width
	}
	rest := plain
	for range n {
		if _, rest, ok = cutLengthPrefixed(rest); !ok {
			return 0, false
		}
	}
	return len(plain) - len(rest), true
}

// usedValues returns the part of the dictionary that stays, as PLAIN, and the new index of each old one.
func (s *sieve) usedValues() (plain []byte, count int, renumbered []uint32) {
	d := s.dictionary
	renumbered = make([]uint32, len(s.used))
	for i, used := range s.used {
		if !used {
			continue
		}
		value := d.dictionary[d.ends[i]:d.ends[i+1]]
		if d.leaf.width == 0 {
			plain = appendLengthPrefixed(plain, value)
		} else {
			plain = append(plain, value...)
		}
		renumbered[i] = uint32(count)
		count++
	}
	return slices.Grow(plain, encoding.Slack), count, renumbered
}
