package parquet

import (
	"errors"
	"slices"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/parquet/format"
	"github.com/holonomy-go/holonomy/ports"
)

func TestJavasEncryptedV2PagesAreNotTakenForDamage(t *testing.T) {
	s, err := newSealer(keyNumber(0).Bytes)
	if err != nil {
		t.Fatal(err)
	}
	levels := []byte{2, 1}
	body := s.seal(levels, []byte{7, 0, 0, 0}, place{}.aad(moduleDataPage))
	header := format.PageHeader{
		Type: format.DataPageV2, UncompressedSize: 6, CompressedSize: int32(len(body)),
		DataV2: &format.DataPageHeaderV2{NumValues: 1, DefLength: int32(len(levels))},
	}
	page := slices.Concat(s.seal(nil, format.Append(nil, header), place{}.aad(moduleDataPageHeader)), body)
	for damage, want := range []error{errors.ErrUnsupported, ports.ErrCorrupt} {
		piece := Piece{Length: int64(len(page)), Data: slices.Clone(page)}
		chunk := &Chunk{Piece: piece, meta: &format.ColumnMetaData{}, sealer: s}
		chunk.Data[len(page)-1] += byte(damage)
		pages := newPageReader(chunk, nil)
		if _, _, err := pages.next(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
