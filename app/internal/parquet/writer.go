package parquet

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet/bloom"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// A Key encrypts a leaf or the footer.
type Key struct {
	// Bytes may be wiped once the Writer is made.
	Bytes []byte
	// Metadata is stored in the file, for readers to find the key by.
	Metadata []byte
	// Spend is told how many encryptions the key has been used for.
	Spend func(encryptions int)
}

// WriterOptions describe a file.
type WriterOptions struct {
	Columns []contract.Column
	Codec   compress.Codec
	// RowGroupBytes is the uncompressed size at which a row group ends.
	RowGroupBytes int64
	Metadata      map[string]string
	// NoDeltas keeps to dictionary and PLAIN pages.
	NoDeltas bool

	// FooterKey is nil for an ordinary file.
	FooterKey     *Key
	EncryptFooter bool
	// LeafKeys has an entry for each leaf if there is a FooterKey: nil for plaintext.
	LeafKeys []*Key
}

// A Writer encodes batches as they come, and so holds only the compressed pages
// of one row group. After an error it must not be used.
type Writer struct {
	opts    WriterOptions
	emit    func(parts [][]byte) error
	columns []*shredder
	chunks  []*chunkWriter
	footer  *sealer
	fileAAD []byte
	helpers errgroup.Group

	meta        format.FileMetaData
	indexes     []storedIndex // of every chunk so far, in order
	offset      int64
	groupRows   int64
	footerBytes int
}

// NewWriter starts a file. emit is given its bytes in order, a row group at a
// time, and may keep them.
func NewWriter(opts WriterOptions, emit func(parts [][]byte) error) (*Writer, error) {
	w := &Writer{opts: opts, emit: emit, offset: int64(len(magicPlain))}
	w.meta = format.FileMetaData{Version: 2, Schema: elementsOf(opts.Columns), CreatedBy: "holonomy version 1"}
	w.helpers.SetLimit(runtime.GOMAXPROCS(0))
	t, err := newTree(w.meta.Schema, opts.Columns)
	if err != nil {
		return nil, err
	}
	if err := w.describe(len(t.leaves)); err != nil {
		return nil, err
	}
	if err := w.startChunks(t.leaves); err != nil {
		return nil, err
	}
	w.chooseFilters(opts.Columns)
	for i, root := range t.roots {
		w.columns = append(w.columns, newShredder(root, i, w.chunks))
	}
	return w, nil
}

// startChunks takes the keys, and makes a chunkWriter for each leaf.
func (w *Writer) startChunks(leaves []*Leaf) (err error) {
	opts := w.opts
	if opts.FooterKey != nil {
		w.fileAAD = make([]byte, 16)
		rand.Read(w.fileAAD)
		if w.footer, err = newSealer(opts.FooterKey.Bytes); err != nil {
			return err
		}
	}
	for i, leaf := range leaves {
		c := &chunkWriter{leaf: leaf, codec: opts.Codec, at: place{file: w.fileAAD, column: i}}
		c.encoder.noDeltas = opts.NoDeltas
		if opts.FooterKey != nil && opts.LeafKeys[i] != nil {
			c.key = opts.LeafKeys[i]
			if c.sealer, err = newSealer(c.key.Bytes); err != nil {
				return err
			}
		}
		w.chunks = append(w.chunks, c)
	}
	return nil
}

func (w *Writer) describe(leaves int) error {
	var stream bytes.Buffer
	if err := ipc.NewWriter(&stream, ipc.WithSchema(schema.Arrow(w.opts.Columns))).Close(); err != nil {
		return err
	}
	const endOfStream = 8
	message := stream.Bytes()[:stream.Len()-endOfStream]
	w.meta.KeyValues = []format.KeyValue{{Key: arrowSchemaKey, Value: base64.StdEncoding.EncodeToString(message)}}
	for _, key := range slices.Sorted(maps.Keys(w.opts.Metadata)) {
		w.meta.KeyValues = append(w.meta.KeyValues, format.KeyValue{Key: key, Value: w.opts.Metadata[key]})
	}
	w.meta.ColumnOrders = make([]format.ColumnOrder, leaves)
	encoding.Fill(w.meta.ColumnOrders, format.ColumnOrder{TypeDefined: empty})
	w.footerBytes = len(format.Append(nil, w.meta))
	return nil
}

func (w *Writer) encryptsFooter() bool { return w.footer != nil && w.opts.EncryptFooter }

func (w *Writer) magic() string {
	if w.encryptsFooter() {
		return magicEncrypted
	}
	return magicPlain
}

func (w *Writer) write(parts ...[]byte) error {
	first := w.offset == int64(len(magicPlain))
	for _, part := range parts {
		w.offset += int64(len(part))
	}
	if first {
		parts = slices.Insert(parts, 0, []byte(w.magic()))
	}
	return w.emit(parts)
}

// Size returns the length of what has been emitted.
func (w *Writer) Size() int64 { return w.offset }

// Write adds a batch that has the plain types of the file's columns and keeps
// their rules. A row group ends only between batches, so they should be small.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	err := parallel.Limit(len(w.columns), parallel.Workers(batch.NumRows()*batch.NumCols()), func(i int) error {
		return w.columns[i].write(batch.Column(w.columns[i].column))
	})
	if err != nil {
		return err
	}
	w.groupRows += batch.NumRows()
	var size int64
	for _, c := range w.columns {
		size += c.size()
	}
	if size >= w.opts.RowGroupBytes {
		return w.EndRowGroup()
	}
	// With the largest columns first, no processor is left with one at the end.
	slices.SortStableFunc(w.columns, func(a, b *shredder) int { return cmp.Compare(b.size(), a.size()) })
	// A column that is more than one processor's share would keep the others waiting.
	share := size / int64(runtime.GOMAXPROCS(0))
	for _, c := range w.columns {
		var helpers *errgroup.Group
		if c.size() > share {
			helpers = &w.helpers
		}
		c.setHelpers(helpers)
	}
	return nil
}

// EndRowGroup emits the rows so far, if there are any.
func (w *Writer) EndRowGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	if len(w.meta.RowGroups) == maxOrdinal {
		return ports.Errorf(ports.ErrInvalid, "a file holds at most %d row groups; raise write.row_group_size, or write several files", maxOrdinal)
	}
	err := parallel.Limit(len(w.chunks), parallel.Workers(w.groupRows*int64(len(w.chunks))), func(i int) error { return w.chunks[i].endPages() })
	if err := cmp.Or(err, w.helpers.Wait()); err != nil {
		return err
	}
	group := format.RowGroup{NumRows: w.groupRows, FileOffset: w.offset, Ordinal: new(int16(len(w.meta.RowGroups)))}
	var parts [][]byte
	var chunks []endedChunk
	offset := w.offset
	for _, c := range w.chunks {
		pages, ended := c.take(offset)
		parts = append(parts, pages...)
		chunks = append(chunks, ended)
		offset += ended.meta.TotalCompressedSize
	}
	w.groupRows = 0
	filters, err := w.endGroup(group, chunks)
	if err != nil {
		return err
	}
	return w.write(append(parts, filters...)...)
}

// An endedChunk has all its pages.
type endedChunk struct {
	meta   *format.ColumnMetaData
	index  storedIndex
	filter bloom.Filter // may be nil
}

// endGroup returns the Bloom filters, which are to follow the row group's pages.
func (w *Writer) endGroup(group format.RowGroup, chunks []endedChunk) (filters [][]byte, err error) {
	for _, ended := range chunks {
		group.TotalByteSize += ended.meta.TotalUncompressedSize
		group.TotalCompressedSize += ended.meta.TotalCompressedSize
	}
	offset := group.FileOffset + group.TotalCompressedSize
	for i, c := range w.chunks {
		ended := chunks[i]
		for _, part := range c.storeFilter(ended.filter, offset, ended.meta) {
			filters = append(filters, part)
			offset += int64(len(part))
		}
		group.Columns = append(group.Columns, w.footerEntry(c, ended.meta))
		w.indexes = append(w.indexes, ended.index)
		c.at.group++
	}
	return filters, w.addGroup(group)
}

// addGroup enters a row group in the footer.
func (w *Writer) addGroup(group format.RowGroup) error {
	w.meta.RowGroups = append(w.meta.RowGroups, group)
	w.meta.NumRows += group.NumRows
	const keyMetadataRoom, indexEntryBytes = 1 << 20, 24
	w.footerBytes += indexEntryBytes * len(group.Columns)
	if w.footerBytes += len(format.Append(nil, group)); w.footerBytes > MaxFooterBytes-keyMetadataRoom {
		return ports.Errorf(ports.ErrInvalid, "the footer would pass the limit of %d MiB; raise write.row_group_size, or write several files", MaxFooterBytes>>20)
	}
	return nil
}

// footerEntry seals an encrypted chunk's metadata, because its statistics are
// values. A plaintext footer keeps a copy without them, for readers with no key.
func (w *Writer) footerEntry(c *chunkWriter, meta *format.ColumnMetaData) format.ColumnChunk {
	if c.key == nil {
		return format.ColumnChunk{MetaData: meta}
	}
	c.key.Spend(1)
	entry := format.ColumnChunk{
		Crypto:            &format.ColumnCryptoMetaData{ColumnKey: &format.ColumnKey{Path: meta.Path, KeyMetadata: c.key.Metadata}},
		EncryptedMetaData: c.sealer.seal(nil, format.Append(nil, meta), c.at.aad(moduleColumnMetaData)),
	}
	if !w.encryptsFooter() {
		meta.Statistics, meta.EncodingStats = nil, nil
		meta.BloomFilterOffset, meta.BloomFilterLength = 0, 0
		entry.MetaData = meta
	}
	return entry
}

// Close emits the last row group, the page indexes and the footer.
func (w *Writer) Close() error {
	if err := w.EndRowGroup(); err != nil {
		return err
	}
	indexes := w.placeIndexes()
	var footer []byte
	// SupplyAADPrefix is optional, but arrow-go panics without it.
	algorithm := format.EncryptionAlgorithm{GCM: &format.AES{AADFileUnique: w.fileAAD, SupplyAADPrefix: new(false)}}
	aad := place{file: w.fileAAD}.aad(moduleFooter)
	switch key := w.opts.FooterKey; {
	case key == nil:
		footer = format.Append(nil, w.meta)
	case w.opts.EncryptFooter:
		key.Spend(1)
		footer = format.Append(nil, format.FileCryptoMetaData{Algorithm: algorithm, KeyMetadata: key.Metadata})
		footer = w.footer.seal(footer, format.Append(nil, w.meta), aad)
	default:
		key.Spend(1)
		w.meta.Algorithm, w.meta.SigningKey = &algorithm, key.Metadata
		footer = format.Append(nil, w.meta)
		footer = append(footer, w.footer.sign(footer, aad)...)
	}
	if len(footer) > MaxFooterBytes {
		return fmt.Errorf("the footer passes the limit of %d MiB", MaxFooterBytes>>20)
	}
	footer = binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))
	return w.write(slices.Concat(indexes, footer, []byte(w.magic())))
}
