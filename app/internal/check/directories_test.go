package check_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/check"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// finish checks one JSON row for a file, under a contract that has the column "country".
func finish(t *testing.T, file, row string) error {
	t.Helper()
	c, err := contract.Parse([]byte(`{"name": "t", "columns": [{"name": "country", "type": "string"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	checker, err := check.New(c, check.Options{Allocator: memory.DefaultAllocator, RowGroupBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	at, err := ports.ParseLocation(file, "")
	if err != nil {
		t.Fatal(err)
	}
	schema := arrow.NewSchema([]arrow.Field{{Name: "country", Type: arrow.BinaryTypes.String, Nullable: true}}, nil)
	rows, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader("["+row+"]"))
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Release()
	checker.ExpectDirectoryValues(at)
	if err := checker.Check(t.Context(), source.Batch{Rows: rows}, nil); err != nil {
		t.Fatal(err)
	}
	return checker.Finish()
}

func TestADirectorysValueCountsInAnyLetterCase(t *testing.T) {
	const file = "s3://lake/t/Country=DE/f.parquet"
	if err := finish(t, file, `{}`); !errors.Is(err, ports.ErrInvalid) {
		t.Errorf("a column of nulls got %v", err)
	}
	if err := finish(t, file, `{"country": "DE"}`); err != nil {
		t.Errorf("a column with a value got %v", err)
	}
}

func TestADirectorysValueCountsThroughALink(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "country=DE"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("country=DE", filepath.Join(dir, "latest")); err != nil {
		t.Skip(err)
	}
	err := finish(t, filepath.Join(dir, "latest", "f.parquet"), `{}`)
	if !errors.Is(err, ports.ErrInvalid) || !strings.Contains(err.Error(), "country=DE") {
		t.Errorf("got %v", err)
	}
}
