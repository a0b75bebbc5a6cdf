package parquet

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// A Piece is a stretch of the file.
type Piece struct {
	Offset, Length int64
	// Data is for the caller to set. Of pages it may be only as many of their first
	// bytes as fit in memory. Decoding overwrites it.
	Data []byte
	// Buffer is for the caller to keep the memory in which Data lies, with that of the neighbours.
	Buffer []byte
}

// A Chunk is one leaf in one row group.
type Chunk struct {
	// Piece is all of its pages.
	Piece

	leaf    *Leaf
	meta    *format.ColumnMetaData
	sealer  *sealer // nil for plaintext
	at      place
	ordered bool // whether its statistics follow the order of its type

	producer  producer
	claimsCTR bool

	entry   *format.ColumnChunk
	rows    int64
	dataEnd int64
	// locations are from the offset index, if that is set. runs are set if only some pages are wanted.
	locations []format.PageLocation
	runs      []*pageRun
}

// Chunk locates a leaf's pages. For an encrypted leaf that takes its key.
func (f *File) Chunk(group, leaf int, keys Keys) (*Chunk, error) {
	g := &f.meta.RowGroups[group]
	c := &Chunk{leaf: f.Leaves[leaf], meta: g.Columns[leaf].MetaData, at: place{file: f.fileAAD, group: group, column: leaf}}
	if g.Ordinal != nil {
		c.at.group = int(*g.Ordinal)
	}
	c.producer = f.producer
	c.claimsCTR = f.claimsCTR
	c.ordered = f.isOrdered(leaf)
	c.entry = &g.Columns[leaf]
	c.rows = g.NumRows
	c.dataEnd = f.dataEnd
	if err := f.locate(c, &g.Columns[leaf], keys); err != nil {
		return nil, c.wrap(err)
	}
	return c, nil
}

func (c *Chunk) wrap(err error) error {
	return fmt.Errorf("column %q, row group %d: %w", c.leaf.Path.String(), c.at.group, err)
}

// beyondUs is the error for something that another writer may do, and that we never do.
func (c *Chunk) beyondUs(format string, args ...any) error {
	if c.producer.isHolonomy() {
		return corrupt("it is damaged: "+format, args...)
	}
	return unsupported(format, args...)
}

func (f *File) locate(c *Chunk, entry *format.ColumnChunk, keys Keys) error {
	if entry.Crypto != nil {
		if err := f.unseal(c, entry, keys); err != nil {
			return err
		}
	}
	if entry.FilePath != "" {
		return unsupported("its pages are in another file")
	}
	if c.meta == nil || c.meta.Type != c.leaf.Physical {
		return corrupt("its metadata is missing or does not fit the schema")
	}
	c.Offset, c.Length = c.meta.DataPageOffset, c.meta.TotalCompressedSize
	if dictionary := c.meta.DictionaryPageOffset; dictionary > 0 && dictionary < c.Offset {
		c.Offset = dictionary
	}
	if c.Offset < 0 || c.Length < 0 || c.Offset > f.dataEnd || c.Length > f.dataEnd-c.Offset {
		return corrupt("its pages would lie outside the file")
	}
	c.Length = min(c.Length+f.producer.uncountedBytes(), f.dataEnd-c.Offset)
	return nil
}

func (f *File) unseal(c *Chunk, entry *format.ColumnChunk, keys Keys) (err error) {
	if f.footer == nil {
		return ports.Errorf(ports.ErrDenied, "it is encrypted, and the file was opened without keys")
	}
	if c.sealer = f.footer; entry.Crypto.ColumnKey != nil {
		if c.sealer, err = sealerFor(entry.Crypto.ColumnKey.KeyMetadata, keys); err != nil {
			return err
		}
	}
	if entry.EncryptedMetaData == nil {
		return nil
	}
	plain, err := c.sealer.open(slices.Clone(entry.EncryptedMetaData), c.at.aad(moduleColumnMetaData))
	if err != nil {
		return err
	}
	c.meta = new(format.ColumnMetaData)
	_, err = decodeFooter(plain, c.meta)
	return err
}

// Stats returns what the footer says of a leaf that is in no list or map.
func (c *Chunk) Stats() filter.Stats { return c.statsFrom(c.meta.Statistics, c.meta.NumValues) }

// Leaf returns the one whose values the chunk has.
func (c *Chunk) Leaf() *Leaf { return c.leaf }

func (c *Chunk) statsFrom(stored *format.Statistics, entries int64) (stats filter.Stats) {
	if stored == nil || c.producer.hasWrongStatistics(c.leaf) {
		return stats
	}
	if nulls := stored.NullCount; nulls != nil && !c.producer.miscountsNulls() {
		stats.NoNull = *nulls == 0
		stats.AllNull = *nulls == entries && c.leaf.node.def > 0
	}
	least, greatest := c.bound(stored.Min), c.bound(stored.Max)
	if least != nil && greatest != nil && scalar.Compare(*least, *greatest) <= 0 {
		// Other writers pass over a NaN, where we leave the bounds out.
		stats.Bounds, stats.NoNaN = scalar.Range{Min: least, Max: greatest}, c.producer.isHolonomy()
	}
	return stats
}

// bound returns nil for one that is absent, or that cannot be relied on.
func (c *Chunk) bound(plain []byte) *scalar.Value {
	l := c.leaf
	orderUnknown := l.Annotation == "None" && l.Physical >= format.ByteArray && !c.producer.isHolonomy()
	if plain == nil || !c.ordered || l.Physical == format.Int96 || (l.width > 0 && len(plain) != l.width) ||
		l.Type.Kind == scalar.Null || orderUnknown {
		return nil
	}
	value := plain
	if width := arrowWidth(l.Type); width > 0 {
		if l.width == 0 {
			plain = append(binary.LittleEndian.AppendUint32(nil, uint32(len(plain))), plain...)
		}
		value = make([]byte, width)
		if _, err := convert(value, plain, l); err != nil {
			return nil
		}
	}
	if v := schema.Value(l.Type, value); !math.IsNaN(v.Float) {
		return &v
	}
	return nil
}

// UncompressedLength is what the footer gives as the length of the pages with no codec.
func (c *Chunk) UncompressedLength() int64 { return c.meta.TotalUncompressedSize }
