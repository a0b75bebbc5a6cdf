package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A tree is a directory of files that begin and end as Parquet does, but for .md and .csv.
type tree struct {
	dir      string
	client   *objects.Client
	warnings []string
}

func newTree(t *testing.T, names string) *tree {
	dir := t.TempDir()
	for name := range strings.FieldsSeq(names) {
		content := "PAR1....PAR1"
		if strings.HasSuffix(name, ".md") || strings.HasSuffix(name, ".csv") {
			content = "some text"
		}
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	pool := objects.NewPool(map[string]ports.ObjectStore{"file": file.New()}, 4, 1<<20)
	return &tree{dir: dir, client: pool.NewClient()}
}

func (tr *tree) take(t *testing.T, name string, asFiles bool) (*Snapshot, error) {
	return Take(t.Context(), tr.client, must(ports.ParseLocation(name, tr.dir)), Options{
		AsFiles:      asFiles,
		WithoutLinks: func(at ports.Location) ports.Location { return at },
		Warn:         func(warning string) { tr.warnings = append(tr.warnings, warning) },
	})
}

func namesOf(files []*File) string { return strings.Join((&Snapshot{Files: files}).names(), " ") }

func named(names string) *Snapshot {
	s := &Snapshot{}
	for name := range strings.FieldsSeq(names) {
		s.Files = append(s.Files, &File{Name: name})
	}
	return s
}

func TestWhichFilesADirectoryHas(t *testing.T) {
	for _, c := range []struct{ files, want, warning string }{
		{"t/b.parquet t/k=1/a.pq t/a.parquet t2/c.parquet", "a.parquet b.parquet k=1/a.pq", ""},
		{"t/a.parquet t/_SUCCESS t/.a.crc t/_temporary/b.parquet", "a.parquet", ""},
		{"t/000000_0", "000000_0", ""},
		{"t/a.parquet t/README.md", "a.parquet", "not Parquet are skipped"},
		{"t/a.parquet t/b.bak", "a.parquet b.bak", "other extensions"},
		{"t/metadata/a.parquet", "metadata/a.parquet", ""},
	} {
		for _, root := range []string{"t", "t/"} {
			tr := newTree(t, c.files)
			s := must(tr.take(t, root, false))
			warned := strings.Join(tr.warnings, "\n")
			if namesOf(s.Files) != c.want || !s.Root.IsDir() {
				t.Errorf("%s: got %s below %s", c.files, namesOf(s.Files), s.Root)
			}
			if !strings.Contains(warned, c.warning) || (warned == "") != (c.warning == "") {
				t.Errorf("%s: got the warnings %q", c.files, warned)
			}
		}
	}
}

func TestOneFileCostsOneRequest(t *testing.T) {
	tr := newTree(t, "a.parquet b.parquet")
	s := must(tr.take(t, "a.parquet", false))
	must(s.Files[0].Open(t.Context(), tr.client))
	requests, _ := tr.client.Usage()
	if len(s.Files) != 1 || s.Files[0].At != s.Root || s.Files[0].Size != 12 || requests != 1 {
		t.Errorf("got %+v after %d requests", s, requests)
	}
}

func TestWhatIsNoDataset(t *testing.T) {
	for _, c := range []struct {
		files, root string
		want        error
	}{
		{"a.parquet", "b.parquet", ports.ErrNotFound},
		{"t/_SUCCESS t/README.md", "t/", ports.ErrNotFound},
		{"a.csv", "a.csv", ports.ErrInvalid},
		{"t/a.parquet t/_delta_log/0.json", "t", ErrTable},
		{"t/a.parquet t/.hoodie/hoodie.properties", "t", ErrTable},
		{"t/data/a.parquet t/metadata/v1.metadata.json", "t/data", ErrTable},
		{"lake/t/a.parquet lake/t/_delta_log/0.json", "lake", ErrTable},
	} {
		tr := newTree(t, c.files)
		if _, err := tr.take(t, c.root, false); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.files, err, c.want)
		}
		if _, err := tr.take(t, c.root, true); (err == nil) != errors.Is(c.want, ErrTable) {
			t.Errorf("%s, as files: got %v", c.files, err)
		}
	}
}

func TestAFileThatGoesIsAChange(t *testing.T) {
	tr := newTree(t, "t/a.parquet")
	f := must(tr.take(t, "t", false)).Files[0]
	if err := os.Remove(f.At.FilePath()); err != nil {
		t.Fatal(err)
	}
	if _, err := f.Open(t.Context(), tr.client); !errors.Is(err, ports.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreChosenByTheirDirectories(t *testing.T) {
	const two, ten, null = "n=2/a", "n=10/a", "n=__HIVE_DEFAULT_PARTITION__/a"
	untyped := named(two + " " + ten + " " + null)
	for _, c := range []struct {
		kind  scalar.Kind
		where string
		want  []string
	}{
		{scalar.Int32, "n > 2", []string{ten}},
		{scalar.String, "n > '10'", []string{two}},
		{scalar.Int32, "n != 2", []string{ten}},
		{scalar.Int32, "n is null", []string{null}},
		{scalar.Int32, "n = 2 and other = 1", []string{two}},
		{scalar.Int32, "n = 2 or other = 1", []string{two, ten, null}},
	} {
		s, _ := untyped.Typed([]contract.Column{{Name: "n", Type: scalar.Type{Kind: c.kind}}}, nil)
		if diff := cmp.Diff(strings.Join(c.want, " "), namesOf(s.Matching(must(filter.Parse(c.where))))); diff != "" {
			t.Errorf("%s: %s", c.where, diff)
		}
	}
	if untyped.Partitions != nil || untyped.Files[0].Values != nil {
		t.Error("Typed changed its receiver")
	}
}

func TestWarningsAboutPartitionsThatAreText(t *testing.T) {
	text := []contract.Column{{Name: "p", Type: scalar.Type{Kind: scalar.String}}}
	if _, warnings := named("p=NULL/a p=x/a").Typed(nil, nil); len(warnings) != 1 {
		t.Errorf("got %q", warnings)
	}
	if _, warnings := named("p=NULL/a p=x/a").Typed(nil, text); warnings != nil {
		t.Errorf("a job wrote the text NULL, and yet: %q", warnings)
	}
	where := must(filter.Parse("p > '2.5'"))
	guessed, _ := named("p=10.5/a p=3.5/a").Typed(nil, nil)
	declared, _ := named("p=10.5/a p=3.5/a").Typed(text, nil)
	if guessed.TextComparisonWarning(where) == "" || declared.TextComparisonWarning(where) != "" {
		t.Error("want a warning if, and only if, the type was guessed")
	}
}
