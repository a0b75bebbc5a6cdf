package parquet

import (
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
)

// errUnusable is an index or a Bloom filter that is damaged, or of a kind that we do not know. A copy does without it.
var errUnusable = errors.New("it cannot be used")

// HasFilter reports whether the chunk has a Bloom filter.
func (c *Chunk) HasFilter() bool { return c.meta.BloomFilterOffset > 0 }

// endChunk gives a chunk whose pages are written the page index and the Bloom filter that its source has.
func (c *copier) endChunk(to *chunkWriter, from *Chunk, b *rebuilder) (endedChunk, error) {
	ended := endedChunk{meta: new(to.meta)}
	if b != nil {
		if from.entry.OffsetIndexOffset > 0 && !b.splitsRow {
			for i := range c.placed {
				c.placed[i].FirstRow = b.summary.firstRows[i]
			}
			ended.index = to.storeIndex(b.summary.columnIndex(), c.placed)
		}
		if from.HasFilter() {
			ended.filter = b.hashes.filter(to.leaf)
		}
		return ended, nil
	}
	var err error
	ended.index, err = c.copyIndex(to, from)
	if err != nil && !errors.Is(err, errUnusable) {
		return ended, err
	}
	ended.filter, err = c.readFilter(from)
	if err != nil && !errors.Is(err, errUnusable) {
		return ended, err
	}
	return ended, nil
}

// copyIndex is for pages that have moved, and have not changed.
func (c *copier) copyIndex(to *chunkWriter, from *Chunk) (storedIndex, error) {
	entry := from.entry
	var offsets format.OffsetIndex
	err := c.readStructure(from, entry.OffsetIndexOffset, entry.OffsetIndexLength, moduleOffsetIndex, &offsets)
	if err != nil {
		return storedIndex{}, err
	}
	if len(offsets.Pages) != len(c.placed) {
		return storedIndex{}, errUnusable
	}
	for i, page := range offsets.Pages {
		if from.leaf.node.rep == 0 && page.FirstRow != c.placed[i].FirstRow {
			return storedIndex{}, errUnusable
		}
		c.placed[i].FirstRow = page.FirstRow
	}
	bounds := new(format.ColumnIndex)
	err = c.readStructure(from, entry.ColumnIndexOffset, entry.ColumnIndexLength, moduleColumnIndex, bounds)
	if errors.Is(err, errUnusable) {
		return to.storeIndex(nil, c.placed), nil
	} else if err != nil {
		return storedIndex{}, err
	}
	return to.storeIndex(bounds, c.placed), nil
}

func (c *copier) readFilter(from *Chunk) (bloom.Filter, error) {
	piece, err := from.locateBloomFilter(c.source.FetchApart, bloom.MaxBytes+longestBloomHeader)
	if err != nil {
		return nil, err
	}
	stored, err := c.readApart(piece)
	if err != nil {
		return nil, err
	}
	return from.bloomBits(stored)
}

func (c *copier) readStructure(from *Chunk, offset int64, length int32, m module, into any) error {
	stored, err := c.readApart(from.apart(offset, int64(length), bloom.MaxBytes))
	if err != nil {
		return err
	}
	return from.decodeIndex(stored, m, into)
}

func (c *copier) readApart(piece *Piece) ([]byte, error) {
	if piece == nil {
		return nil, errUnusable
	}
	stored := make([]byte, piece.Length)
	return stored, c.source.FetchApart(piece.Offset, stored)
}

func (c *Chunk) openModule(stored []byte, m module) ([]byte, error) {
	if c.sealer == nil {
		return stored, nil
	}
	plain, err := c.sealer.open(stored, c.at.aad(m))
	if err != nil {
		return nil, errUnusable
	}
	return plain, nil
}

func (c *Chunk) decodeModule(stored []byte, m module, into any) error {
	plain, err := c.openModule(stored, m)
	if err != nil {
		return err
	}
	if _, err := format.Decode(plain, into); err != nil {
		return errUnusable
	}
	return nil
}
