package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

func TestWhatWeCannotReadIsDamageOnlyInOurOwnFiles(t *testing.T) {
	for words, edit := range map[string]func(*format.PageHeader){
		"page of type number 9": func(h *format.PageHeader) { h.Type = 9 },
		"over 256 MiB":          func(h *format.PageHeader) { h.UncompressedSize = maxPageBytes + 1 },
	} {
		o := twoNumbers(nil)
		o.editPage = func(header *format.PageHeader, body []byte) []byte {
			edit(header)
			return body
		}
		_, err := leafArray(o.decode(t, o.open(t)))
		expectRefusal(t, err, words)

		o.editFooter = func(meta *format.FileMetaData) { meta.CreatedBy = "holonomy version 1" }
		if _, err := leafArray(o.decode(t, o.open(t))); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s, in our own file: got %v", words, err)
		}
	}
}

func TestAFooterOverTheLimitIsNotDamage(t *testing.T) {
	tail := append(binary.LittleEndian.AppendUint32(make([]byte, 4), MaxFooterBytes+1), magicPlain...)
	_, err := FooterBytes(tail, 2*MaxFooterBytes)
	expectRefusal(t, err, "256 MiB")
}

// A file with no key metadata is denied and not damaged, so damage must not be able to pass for that.
func TestDamageCannotHideTheKeyMetadata(t *testing.T) {
	columns, batch, _ := common(1, 3)
	for _, encrypted := range []bool{false, true} {
		opts := WriterOptions{Columns: columns, RowGroupBytes: 1 << 20, FooterKey: keyNumber(0)}
		opts.EncryptFooter = encrypted
		opts.LeafKeys = make([]*Key, len(contract.Leaves(columns)))
		good := write(t, opts, batch)
		start := bytes.LastIndex(good, opts.FooterKey.Metadata)
		for bit := range 16 { // of the field's number and type, and of its length
			bad := slices.Clone(good)
			bad[start-2+bit/8] ^= 1 << (bit % 8)
			_, err := Open(bad, int64(len(bad)), func(metadata []byte) ([]byte, error) {
				if !bytes.Equal(metadata, opts.FooterKey.Metadata) {
					return nil, ports.ErrDenied
				}
				return selfKeys(metadata)
			})
			if !errors.Is(err, ports.ErrCorrupt) {
				t.Errorf("encrypted footer %v, bit %d: got %v", encrypted, bit, err)
			}
		}
	}
}

func TestGCMPagesUnderTheNameOfCTRAreTampering(t *testing.T) {
	columns, batch, _ := common(1, 3)
	opts := WriterOptions{Columns: columns, RowGroupBytes: 1 << 20, FooterKey: keyNumber(0), EncryptFooter: true}
	opts.LeafKeys = slices.Repeat([]*Key{keyNumber(1)}, len(contract.Leaves(columns)))
	file := write(t, opts, batch)
	length, _ := FooterBytes(file, int64(len(file)))
	file[len(file)-int(length)+1] += 0x10 // the next field of the union
	if err := scan(file, 1<<20, func(arrow.RecordBatch) error { return nil }); !errors.Is(err, ports.ErrCorrupt) {
		t.Errorf("got %v", err)
	}
}
