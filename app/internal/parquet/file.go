package parquet

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/ipc"
	"github.com/holonomy-go/holonomy/ports"
)

// Keys finds the key that some key metadata describes. The File wipes the result.
type Keys func(metadata []byte) ([]byte, error)

// A File is an opened footer. It does not change, and is safe for concurrent use.
type File struct {
	// Columns have names, types and Required, and no rules.
	Columns []contract.Column
	Leaves  []*Leaf
	Rows    int64
	// Signed is set if the footer claims a signature or is encrypted. The claim
	// has been verified if Open was given keys.
	Signed, FooterEncrypted bool
	// FooterKey is the footer key's metadata.
	FooterKey []byte

	meta    format.FileMetaData
	roots   []*node
	dataEnd int64
	footer  *sealer
	fileAAD []byte

	producer  producer
	claimsCTR bool // whether the algorithm is said to be AES_GCM_CTR_V1
}

const trailerBytes = lengthBytes + len(magicPlain)

// IsMagic reports whether four bytes are those that a file begins and ends with.
func IsMagic(b []byte) bool { return string(b) == magicPlain || string(b) == magicEncrypted }

// HasEncryptedFooter looks at the last bytes of a file.
func HasEncryptedFooter(tail []byte) bool { return bytes.HasSuffix(tail, []byte(magicEncrypted)) }

// FooterBytes says how much of the end of a file [Open] needs, given its last bytes.
func FooterBytes(tail []byte, size int64) (int64, error) {
	if len(tail) < trailerBytes+len(magicPlain) || !IsMagic(tail[len(tail)-len(magicPlain):]) {
		return 0, corrupt("it does not end as a Parquet file does: it is cut short, or of another format")
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerBytes:]))
	if length+int64(trailerBytes+len(magicPlain)) > size {
		return 0, corrupt("its footer claims to be larger than the file")
	}
	if length > MaxFooterBytes {
		return 0, unsupported("it has a footer of over %d MiB", MaxFooterBytes>>20)
	}
	return length + int64(trailerBytes), nil
}

// Open reads the footer from the last bytes of a file of the given size. With
// keys it verifies the footer before it believes anything else there; with nil
// it verifies nothing, and refuses an encrypted footer.
func Open(tail []byte, size int64, keys Keys) (*File, error) {
	length, err := FooterBytes(tail, size)
	if err != nil {
		return nil, err
	}
	f := &File{dataEnd: size - length, FooterEncrypted: HasEncryptedFooter(tail)}
	footer := slices.Clone(tail[int64(len(tail))-length : len(tail)-trailerBytes])
	if f.FooterEncrypted {
		err = f.openEncrypted(footer, keys)
	} else {
		err = f.openPlain(footer, keys)
	}
	if err != nil {
		return nil, err
	}
	t, err := newTree(f.meta.Schema, f.origin())
	if err != nil {
		return nil, err
	}
	f.roots, f.Leaves, f.Columns = t.roots, t.leaves, columnsOf(t.roots)
	f.producer = parseProducer(f.meta.CreatedBy)
	f.setCalendars()
	f.findIndexOffsets()
	return f, f.checkGroups()
}

func decodeFooter(data []byte, into any) (int, error) {
	n, err := format.Decode(data, into)
	if err != nil {
		return 0, corrupt("its footer is damaged: %v", err)
	}
	return n, nil
}

// A file may have no key metadata, if its readers are handed the key. Damage must not pass for that.
var errKeyMetadata = corrupt("its footer is damaged: the key metadata is missing or out of place")

func (f *File) openPlain(footer []byte, keys Keys) error {
	n, err := decodeFooter(footer, &f.meta)
	if err != nil {
		return err
	}
	f.Signed = f.meta.Algorithm != nil
	// A signature with no algorithm is what one changed byte can leave.
	if signed := len(footer)-n == signatureBytes; signed != f.Signed {
		return corrupt("its footer is damaged: the signature is missing or out of place")
	}
	if f.Signed && len(f.meta.SigningKey) == 0 && parseProducer(f.meta.CreatedBy).isHolonomy() {
		return errKeyMetadata
	}
	if f.FooterKey = f.meta.SigningKey; !f.Signed || keys == nil {
		return nil
	}
	if err := f.unlock(*f.meta.Algorithm, keys); err != nil {
		return err
	}
	if !f.footer.verify(footer[:n], footer[n:], place{file: f.fileAAD}.aad(moduleFooter)) {
		return corrupt("its footer's signature does not verify: the file is damaged or has been tampered with")
	}
	return nil
}

func (f *File) openEncrypted(footer []byte, keys Keys) error {
	var crypto format.FileCryptoMetaData
	n, err := decodeFooter(footer, &crypto)
	if err != nil {
		return err
	}
	hasStrayField := len(format.Append(nil, crypto)) != n
	if !isModule(footer[n:]) || (len(crypto.KeyMetadata) == 0 && hasStrayField) {
		return errKeyMetadata
	}
	if keys == nil {
		return ports.Errorf(ports.ErrDenied, "its footer is encrypted, so nothing in it can be read without the footer key")
	}
	f.Signed, f.FooterKey = true, crypto.KeyMetadata
	if err := f.unlock(crypto.Algorithm, keys); err != nil {
		return err
	}
	plain, err := f.footer.open(footer[n:], place{file: f.fileAAD}.aad(moduleFooter))
	if err != nil {
		return fmt.Errorf("footer: %w", err)
	}
	_, err = decodeFooter(plain, &f.meta)
	return err
}

func (f *File) unlock(algorithm format.EncryptionAlgorithm, keys Keys) (err error) {
	// Both algorithms seal a footer in the same way.
	aes := cmp.Or(algorithm.CTR, algorithm.GCM)
	f.claimsCTR = algorithm.CTR != nil
	switch {
	case aes == nil:
		return corrupt("its footer names no known encryption algorithm")
	case aes.SupplyAADPrefix != nil && *aes.SupplyAADPrefix:
		return unsupported("it is encrypted with an AAD prefix that is not stored in it")
	}
	f.fileAAD = slices.Concat(aes.AADPrefix, aes.AADFileUnique)
	if f.footer, err = sealerFor(f.FooterKey, keys); err != nil {
		return fmt.Errorf("footer key: %w", err)
	}
	return nil
}

func sealerFor(metadata []byte, keys Keys) (*sealer, error) {
	key, err := keys(metadata)
	if err != nil {
		return nil, err
	}
	defer clear(key)
	return newSealer(key)
}

// origin returns the Arrow types that the file was written from. They only
// refine the Parquet schema, so a file reads without them.
func (f *File) origin() []contract.Column {
	message, err := base64.StdEncoding.DecodeString(f.Metadata(arrowSchemaKey))
	if err != nil || len(message) == 0 {
		return nil
	}
	s, err := ipc.DecodeSchema(message)
	if err != nil {
		return nil
	}
	return schema.Columns(s.Fields())
}

func (f *File) checkGroups() error {
	const mostRows = 1 << 47 // so that no sum overflows
	for _, group := range f.meta.RowGroups {
		if len(group.Columns) != len(f.Leaves) || group.NumRows < 0 || group.NumRows > mostRows-f.Rows {
			return corrupt("its footer is damaged: a row group does not fit the schema")
		}
		f.Rows += group.NumRows
		for i, chunk := range group.Columns {
			if (chunk.Crypto == nil) != (f.meta.RowGroups[0].Columns[i].Crypto == nil) {
				return corrupt("column %q is encrypted in only some of its row groups", f.Leaves[i].Path.String())
			}
			if chunk.Crypto != nil && !f.Signed {
				return corrupt("it has encrypted columns and no signature: the footer is damaged or has been tampered with")
			}
		}
	}
	// Some early writers miscounted the total, which other readers do not use.
	if f.Rows != f.meta.NumRows && (f.producer.isHolonomy() || !f.chunksConfirmRows()) {
		return corrupt("its footer is damaged: it counts %d rows, and its row groups %d", f.meta.NumRows, f.Rows)
	}
	return nil
}

// chunksConfirmRows reports whether there are row groups, and each has the values that its rows need.
func (f *File) chunksConfirmRows() bool {
	for _, group := range f.meta.RowGroups {
		for i, chunk := range group.Columns {
			if chunk.MetaData == nil { // it is encrypted
				continue
			}
			values := chunk.MetaData.NumValues
			mayHaveMore := f.Leaves[i].node.rep > 0 && group.NumRows > 0
			if values < group.NumRows || (values > group.NumRows && !mayHaveMore) {
				return false
			}
		}
	}
	return len(f.meta.RowGroups) > 0
}

// Metadata returns a value from the footer, or "".
func (f *File) Metadata(key string) string {
	if i := slices.IndexFunc(f.meta.KeyValues, func(kv format.KeyValue) bool { return kv.Key == key }); i >= 0 {
		return f.meta.KeyValues[i].Value
	}
	return ""
}

// Groups returns the number of row groups.
func (f *File) Groups() int { return len(f.meta.RowGroups) }

// GroupRows returns the number of rows in a row group.
func (f *File) GroupRows(group int) int64 { return f.meta.RowGroups[group].NumRows }

// ReplaceKeyMetadata puts what replace returns in the place of each key's metadata. It is for
// the caller of [Open] alone, before the File is shared.
func (f *File) ReplaceKeyMetadata(replace func(metadata []byte) []byte) {
	f.FooterKey = replace(f.FooterKey)
	for _, group := range f.meta.RowGroups {
		for _, chunk := range group.Columns {
			if chunk.Crypto != nil && chunk.Crypto.ColumnKey != nil {
				chunk.Crypto.ColumnKey.KeyMetadata = replace(chunk.Crypto.ColumnKey.KeyMetadata)
			}
		}
	}
}

// LeafKey returns the metadata of a leaf's key, and whether it is encrypted. The
// file must have a row group, because only its chunks say.
func (f *File) LeafKey(leaf int) (metadata []byte, encrypted bool) {
	crypto := f.meta.RowGroups[0].Columns[leaf].Crypto
	if crypto != nil && crypto.ColumnKey != nil {
		return crypto.ColumnKey.KeyMetadata, true
	}
	return f.FooterKey, crypto != nil
}
