package parquet

import (
	"reflect"
	"testing"

	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

func TestAFilesStatsDependOnItsWriter(t *testing.T) {
	columns := []contract.Column{
		{Name: "number", Type: scalar.Type{Kind: scalar.Int64}},
		{Name: "text", Type: scalar.Type{Kind: scalar.String}},
		{Name: "secret", Type: scalar.Type{Kind: scalar.Int64}},
	}
	g := arrowtest.New(1, mem)
	g.Plain = true
	batch, _ := g.Batch(columns, 100)
	opts := WriterOptions{Columns: columns, FooterKey: keyNumber(0), LeafKeys: []*Key{nil, nil, keyNumber(1)}}
	file := write(t, opts, batch, batch)
	f, err := Open(file, int64(len(file)), nil)
	if err != nil {
		t.Fatal(err)
	}
	ours := f.Stats()
	if len(ours) != 2 || ours[0].Nulls != 2*int64(batch.Column(0).NullN()) || ours[0].Bounds.Min == nil {
		t.Fatalf("got %+v", ours)
	}

	f.producer = parseProducer("parquet-cpp-arrow version 5.0.0")
	want := []LeafStats{ours[0], {Path: ours[1].Path, Type: ours[1].Type, Nulls: UnknownNulls}}
	want[0].Nulls = UnknownNulls
	if got := f.Stats(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
