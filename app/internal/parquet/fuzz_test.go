package parquet

import (
	"bytes"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// A change to an encrypted file only ever fails authentication. So the fuzzer is given drafts: files
// whose modules are still plaintext, each with a draftTag in place of its tag. sealDraft encrypts
// a draft after the fuzzer has changed it, as a writer who has the keys could.
type draftTag struct {
	Mark   [4]byte
	Key    uint8   // for keyNumber
	Place  [7]byte // the associated data, after the file's own
	Length uint32  // of the plaintext
}

const (
	draftMark    = "SEAL"
	draftFileAAD = "0123456789abcdef"
	draftSeeds   = 12
)

// A draftCipher stands in for a Writer's cipher.
type draftCipher struct {
	cipher.AEAD
	key uint8
}

func (c draftCipher) Seal(dst, _, plain, aad []byte) []byte {
	tag := draftTag{Mark: [4]byte([]byte(draftMark)), Key: c.key, Length: uint32(len(plain))}
	copy(tag.Place[:], aad[len(draftFileAAD):])
	dst, _ = binary.Append(append(dst, plain...), binary.LittleEndian, tag) // it takes this type
	return dst
}

func (tag draftTag) aad() []byte {
	length := len(place{}.aad(module(tag.Place[0])))
	return append([]byte(draftFileAAD), tag.Place[:length]...)
}

func draftFile(t testing.TB, seed uint64) ([]byte, [][]any) {
	g := arrowtest.New(seed, mem)
	g.Plain = true
	opts := WriterOptions{
		Columns:       nestedColumns(g, 2),
		Codec:         pick(g, compress.None, compress.None, compress.Snappy),
		RowGroupBytes: 1 << 20,
		FooterKey:     keyNumber(0),
		EncryptFooter: seed%2 == 0,
	}
	for range contract.Leaves(opts.Columns) {
		opts.LeafKeys = append(opts.LeafKeys, keyNumber(1))
	}
	var draft []byte
	w, err := NewWriter(opts, func(parts [][]byte) error {
		draft = append(draft, slices.Concat(parts...)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	copy(w.fileAAD, draftFileAAD)
	w.footer.gcm = draftCipher{key: 0}
	for _, c := range w.chunks {
		c.sealer.gcm = draftCipher{key: 1}
	}
	batch, values := g.Batch(opts.Columns, 20)
	err = errors.Join(w.Write(batch.NewSlice(0, 15)), w.EndRowGroup(), w.Write(batch.NewSlice(15, 20)), w.Close())
	if err != nil {
		t.Fatal(err)
	}
	return draft, values
}

// sealDraft goes from the start, and so seals the modules in a footer before the footer.
// It changes nothing in a file that has no draftTag.
func sealDraft(t testing.TB, draft []byte) []byte {
	file := slices.Clone(draft)
	for at := 0; at+tagBytes <= len(file); at++ {
		if !bytes.HasPrefix(draft[at:], []byte(draftMark)) {
			continue
		}
		var tag draftTag
		if _, err := binary.Decode(draft[at:], binary.LittleEndian, &tag); err != nil {
			t.Fatal(err)
		}
		if int64(tag.Length)+nonceBytes > int64(at) {
			continue
		}
		s, err := newSealer(keyNumber(int(tag.Key)).Bytes)
		if err != nil {
			t.Fatal(err)
		}
		body := file[at-int(tag.Length)-nonceBytes : at]
		if module(tag.Place[0]) == moduleFooter && !HasEncryptedFooter(draft) {
			copy(file[at-nonceBytes:], s.sign(body[:tag.Length], tag.aad()))
			continue
		}
		copy(file[at-int(tag.Length):], s.gcm.Seal(nil, body[:nonceBytes], body[nonceBytes:], tag.aad()))
	}
	return file
}

func scanSome(file []byte) error {
	var rows int64
	return scan(file, 64, func(batch arrow.RecordBatch) error {
		rows += batch.NumRows()
		if rows > 1e6 { // a few bytes can honestly hold any number of rows
			return errors.New("enough")
		}
		return nil
	})
}

// FuzzRead starts from another writer's plaintext files, since ours have checksums that
// would keep most changes from the decoders, and from drafts of our encrypted ones.
func FuzzRead(f *testing.F) {
	for seed := range uint64(28) {
		file, _ := theirFile(f, seed, 20)
		f.Add(file)
	}
	for seed := range uint64(draftSeeds) {
		draft, _ := draftFile(f, seed)
		f.Add(draft)
	}
	f.Fuzz(func(t *testing.T, draft []byte) {
		if err := scanSome(sealDraft(t, draft)); errors.Is(err, parallel.ErrPanic) {
			t.Fatal(err)
		}
	})
}

func TestASealedDraftIsAnEncryptedFile(t *testing.T) {
	for seed := range uint64(draftSeeds) {
		draft, want := draftFile(t, seed)
		if scanSome(draft) == nil {
			t.Errorf("seed %d reads with no sealing", seed)
		}
		expectValues(t, sealDraft(t, draft), 64, want)
	}
}

func TestChangesToADraftGetPastDecryption(t *testing.T) {
	for seed := range uint64(2) { // an encrypted footer, and a signed one
		draft, _ := draftFile(t, seed)
		var failures strings.Builder
		for at := 0; at < len(draft); at += 3 {
			changed := slices.Clone(draft)
			changed[at] ^= 0x55
			err := scanSome(sealDraft(t, changed))
			if errors.Is(err, parallel.ErrPanic) {
				t.Fatalf("seed %d, byte %d: %v", seed, at, err)
			}
			fmt.Fprintln(&failures, err)
		}
		for _, want := range []string{"a page header is damaged", "does not fit the schema", "its pages end before"} {
			if !strings.Contains(failures.String(), want) {
				t.Errorf("seed %d: no change gave %q", seed, want)
			}
		}
	}
}
