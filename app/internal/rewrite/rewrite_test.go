package rewrite

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"os"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parquet/compress"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

func second(leaf int) bool { return leaf == 1 }

// smallFile writes "a", which is plaintext, and "sealed", whose second leaf is encrypted.
func smallFile(l *lake) access.Protection {
	columns := largeFile(l, 10_000, compress.Snappy, 1<<30).Contract.Columns
	columns[1].Tags = []string{"pii"}
	p := protection(columns, second)
	p.Partitions = []contract.Column{{Name: "day", Type: scalar.Type{Kind: scalar.Date32}, Tags: []string{"when"}}}
	l.rewrite("a", "sealed", p)
	return p
}

func TestBadRequestsAreRefused(t *testing.T) {
	l := newLake(t)
	p := smallFile(l)
	for name, tc := range map[string]struct {
		change func(*Request)
		want   error
	}{
		"decrypting": {func(r *Request) {
			r.Plan.Protection = protection(p.Contract.Columns, none)
		}, access.ErrWouldDecrypt},
		"no footer key": {func(r *Request) { r.Plan.FooterKeyID = "" }, ports.ErrInvalid},
		"other leaves":  {func(r *Request) { r.Plan.Leaves = p.Leaves[:2] }, ports.ErrInvalid},
		"no keys":       {func(r *Request) { r.Keys = nil }, ports.ErrDenied},
		"not verified": {func(r *Request) {
			r.Source = must(datafile.Peek(t.Context(), l.object("sealed"), nil))
		}, ports.ErrDenied},
		"overlapping": {func(r *Request) {
			r.Drop = []Range{{Start: 0, End: 5}, {Start: 4, End: 6}}
		}, ports.ErrInvalid},
		"past the end": {func(r *Request) { r.Drop = []Range{{End: 10_001}} }, ports.ErrInvalid},
	} {
		r := l.request("sealed", "b", p)
		tc.change(&r)
		if _, err := File(t.Context(), r); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if entries := must(os.ReadDir(l.dir)); len(entries) != 2 {
		t.Errorf("the directory has %v", entries)
	}
}

func TestSameProtectionKeepsTheLabelAndRenewsTheKeys(t *testing.T) {
	l := newLake(t)
	p := smallFile(l)
	p.EncryptFooter = true
	l.rewrite("sealed", "hidden", p)
	for _, name := range []string{"a", "sealed", "hidden"} {
		for _, drop := range []Range{{End: 1}, {End: 10_000}} {
			l.rewrite(name, "b", l.same(name), drop)
			l.rewrite("b", "b", l.same("b"))
			old, f := l.open(name), l.open("b")
			if !reflect.DeepEqual(f.Label, old.Label) || !reflect.DeepEqual(f.Leaves, old.Leaves) ||
				f.FooterKeyID() != old.FooterKeyID() || f.Footer.FooterEncrypted != old.Footer.FooterEncrypted {
				t.Errorf("%s: got %+v, want %+v", name, f.Label, old.Label)
			}
		}
	}

	seen := map[string]bool{}
	for _, name := range []string{"sealed", "hidden"} {
		footer := l.open(name).Footer
		leafKey, _ := footer.LeafKey(1)
		for _, metadata := range [][]byte{leafKey, footer.FooterKey} {
			seen[string(must(l.keys.Open(t.Context(), metadata)))] = true
		}
	}
	if len(seen) != 4 {
		t.Error("a data key was used again")
	}
}

func TestFooterEntries(t *testing.T) {
	const (
		geo    = `{"columns": {"unique": {"bbox": [4242.5, 1, 4243, 2], "encoding": "WKB"}}, "version": "1.1.0"}`
		pandas = `{"index_columns": [{"kind": "range", "start": 10, "stop": 20, "step": 1}], "note": "<é>"}`
	)
	l := newLake(t)
	batch := markedBatch(10, nil)
	fields := batch.Schema().Fields()
	fields[3].Metadata = arrow.MetadataFrom(map[string]string{"_PL_ENUM_VALUES2": "8;" + marker})
	metadata := arrow.MetadataFrom(map[string]string{"geo": geo, "pandas": pandas, "other": "kept"})
	l.writeTheirs("a", array.NewRecordBatch(arrow.NewSchema(fields, &metadata), batch.Columns(), 10))
	source := l.open("a").Footer
	everything := func(name string) string {
		arrowSchema := must(base64.StdEncoding.DecodeString(l.open(name).Footer.Metadata(arrowSchemaKey)))
		return string(l.bytes(name)) + string(arrowSchema)
	}

	l.rewrite("a", "copy", l.same("a"), Range{Start: 3, End: 3})
	if got := l.open("copy").Footer.Entries(); !reflect.DeepEqual(got, source.Entries()) {
		t.Errorf("a mere copy has entries %v", got)
	}

	l.rewrite("a", "erased", l.same("a"), Range{End: 1})
	erased := l.open("erased")
	if erased.Label.Format != 0 || erased.Footer.Metadata("pandas") != `{"index_columns":[],"note":"<é>"}` ||
		erased.Footer.Metadata("geo") != `{"columns":{"unique":{"encoding":"WKB"}},"version":"1.1.0"}` {
		t.Errorf("got %v", erased.Footer.Entries())
	}
	if text := everything("erased"); strings.Contains(text, "4242.5") || strings.Contains(text, `"range"`) {
		t.Error("the erased file has a box or a range")
	}

	l.rewrite("a", "encrypted", protection(source.Columns, every))
	encrypted := l.open("encrypted")
	if encrypted.Label.Contract != "people" || encrypted.Footer.Metadata("pandas") != pandas ||
		encrypted.Footer.Metadata("other") != "kept" {
		t.Errorf("got %v", encrypted.Footer.Entries())
	}
	if text := everything("encrypted"); strings.Contains(text, "4242.5") || strings.Contains(text, marker) {
		t.Error("the encrypted file has a box or an enum's value")
	}
	if got := l.theirTable("encrypted").Schema().Field(3).Type; got.ID() != arrow.DICTIONARY {
		t.Errorf("the Arrow schema no longer reads: got %v", got)
	}
}

func TestADamagedPageIsNeitherAuthenticNorCopied(t *testing.T) {
	l := newLake(t)
	p := smallFile(l)
	for leaf := range 3 {
		chunk := must(l.open("sealed").Footer.Chunk(0, leaf, datafile.Keys(l.keys.Open).In(t.Context())))
		content := l.bytes("sealed")
		content[chunk.Offset+chunk.Length-1]++
		l.put("damaged", content)

		peeked := must(datafile.Peek(t.Context(), l.object("damaged"), nil))
		if err := Authenticate(t.Context(), peeked, l.keys.Open); !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("leaf %d: got %v", leaf, err)
		}
		for _, drop := range [][]Range{nil, {{End: 1}}} {
			if _, err := File(t.Context(), l.request("damaged", "b", p, drop...)); !errors.Is(err, ports.ErrCorrupt) {
				t.Errorf("leaf %d: got %v", leaf, err)
			}
		}
	}
}

var errInjected = errors.New("injected")

// A failingStore fails one call, counted from 1.
type failingStore struct {
	ports.ObjectStore
	left atomic.Int64
}

func (s *failingStore) call() error {
	if s.left.Add(-1) == 0 {
		return errInjected
	}
	return nil
}

func (s *failingStore) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	if err := s.call(); err != nil {
		return err
	}
	return s.ObjectStore.ReadRange(ctx, at, version, offset, p)
}

func (s *failingStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	if err := s.call(); err != nil {
		return nil, err
	}
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	return failingUpload{upload, s}, err
}

type failingUpload struct {
	ports.Upload
	store *failingStore
}

func (u failingUpload) Write(p []byte) (int, error) {
	if err := u.store.call(); err != nil {
		return 0, err
	}
	return u.Upload.Write(p)
}

func (u failingUpload) Commit() error {
	if err := u.store.call(); err != nil {
		return err
	}
	return u.Upload.Commit()
}

func TestEveryCallCanFail(t *testing.T) {
	l := newLake(t)
	p := protection(largeFile(l, 120_000, compress.None, 2<<20).Contract.Columns, second)
	before := l.bytes("a")
	store := &failingStore{ObjectStore: l.store}
	l.store = store
	for call := int64(1); ; call++ {
		r := l.request("a", "a", p, Range{End: 1})
		store.left.Store(call)
		_, err := File(t.Context(), r)
		if store.left.Load() > 0 && err == nil {
			return
		}
		if !errors.Is(err, errInjected) {
			t.Fatalf("call %d: got %v", call, err)
		}
		if len(must(os.ReadDir(l.dir))) != 1 || !bytes.Equal(l.bytes("a"), before) {
			t.Fatalf("call %d left something", call)
		}
	}
}
