package parquet

import (
	"encoding/binary"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
)

// Authenticate decrypts every module of a file, and checks the checksum of every
// plaintext page that has one. It decompresses nothing.
func (s Source) Authenticate() error {
	var storage []byte
	for group := range s.Footer.Groups() {
		for leaf := range s.Footer.Leaves {
			c, err := s.Footer.Chunk(group, leaf, s.Keys)
			if err != nil {
				return err
			}
			if err := c.authenticatePages(s.Fetch, &storage); err != nil {
				return c.wrap(err)
			}
			if err := s.Footer.authenticateIndexes(c, group, s.FetchApart); err != nil {
				return c.wrap(err)
			}
		}
	}
	return nil
}

func (c *Chunk) authenticatePages(fetch Fetch, storage *[]byte) error {
	pages := streamPages(c, fetch, storage)
	err := pages.each(func(format.PageHeader, []byte) error { return nil })
	// A page may hold no value, as the dictionary of an empty row group does.
	for err == nil && c.sealer != nil && pages.left() > 0 {
		_, _, err = pages.next()
	}
	return err
}

func (f *File) authenticateIndexes(c *Chunk, group int, fetch Fetch) error {
	if c.sealer == nil {
		return nil
	}
	entry := f.meta.RowGroups[group].Columns[c.leaf.index]
	if err := f.openModules(c, fetch, entry.ColumnIndexOffset, moduleColumnIndex); err != nil {
		return err
	}
	if err := f.openModules(c, fetch, entry.OffsetIndexOffset, moduleOffsetIndex); err != nil {
		return err
	}
	return f.openModules(c, fetch, c.meta.BloomFilterOffset, moduleBloomFilterHeader, moduleBloomFilterBitset)
}

// openModules decrypts modules that follow one another. An offset of 0 means that there are none.
func (f *File) openModules(c *Chunk, fetch Fetch, offset int64, modules ...module) error {
	if offset == 0 {
		return nil
	}
	for _, m := range modules {
		if offset < 0 || offset > f.dataEnd-lengthBytes {
			return corrupt("an index or a Bloom filter would lie outside the file")
		}
		var length [lengthBytes]byte
		if err := fetch(offset, length[:]); err != nil {
			return err
		}
		size := lengthBytes + int64(binary.LittleEndian.Uint32(length[:]))
		if size > min(f.dataEnd-offset, maxPageBytes) {
			return errAuthentication
		}
		sealed := make([]byte, size)
		if err := fetch(offset, sealed); err != nil {
			return err
		}
		if _, err := c.sealer.open(sealed, c.at.aad(m)); err != nil {
			return err
		}
		offset += size
	}
	return nil
}
