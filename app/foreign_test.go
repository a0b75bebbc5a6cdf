package app_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

var ids = parseContract(`{"name": "id", "type": "int64"}`)

// putIDs writes a file at each name, with that name's number as its one id.
func (w *world) putIDs(names ...string) {
	for i, name := range names {
		w.put(name, ids, fmt.Sprintf(`{"id": %d}`, i))
	}
}

func (w *world) touch(name string) {
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o700); err != nil {
		w.t.Fatal(err)
	}
	overwrite(w.t, w.path(name), []byte("{}"))
}

func (w *world) warned(text string) bool { return strings.Contains(w.warnings.String(), text) }

func TestATableIsNotReadAsADirectory(t *testing.T) {
	for marker, format := range map[string]string{
		"_delta_log/00000000000000000000.json":      "Delta",
		"metadata/00001-5f0c.metadata.json":         "Iceberg",
		"metadata/v2.gz.metadata.json":              "Iceberg",
		"metadata/snap-4120-1-5f0c.avro":            "Iceberg",
		".hoodie/hoodie.properties":                 "Hudi",
		".hoodie/timeline/20260101_20260102.commit": "Hudi",
	} {
		w := newWorld(t)
		w.putIDs("lake/t/data/k=1/f.parquet", "lake/t/_rejected/f.parquet", "lake/other/f.parquet")
		w.touch("lake/t/" + marker)
		if err := os.Symlink(w.path("lake/t/data"), w.path("link")); err != nil {
			t.Fatal(err)
		}
		names := []string{"lake/", "lake/t/data/k=1/", "link"}
		if format != "Delta" { // which is read by its log
			names = append(names, "lake/t")
		}
		for _, name := range names {
			_, err := w.get(name, app.ReadOptions{})
			expectError(t, err, ports.ErrInvalid, format)
			_, err = w.Inspect(t.Context(), w.path(name))
			expectError(t, err, ports.ErrInvalid, format)
			_, err = w.Validate(t.Context(), app.Source{URI: w.path(name)}, app.ValidateOptions{Contract: ids})
			expectError(t, err, ports.ErrInvalid, format)
		}
		w.expectRows("lake/t/data/k=1/f.parquet", app.ReadOptions{}, lines(`{"id":0}`))
		w.expectRows("lake/t/_rejected/", app.ReadOptions{}, lines(`{"id":1}`))
		w.expectRows("lake/other/", app.ReadOptions{}, lines(`{"id":2}`))
		w.expectRows("lake/t/data/", app.ReadOptions{AsFiles: true}, lines(`{"id":0,"k":1}`))
	}
}

func TestWhatOnlyLooksLikeATableIsRead(t *testing.T) {
	w := newWorld(t)
	w.putIDs("d/f.parquet")
	w.touch("metadata/notes.json")
	w.touch("d/metadata/notes.json")
	w.touch("d/_old/_delta_log/00000000000000000000.json")
	w.expectRows("d/", app.ReadOptions{}, lines(`{"id":0}`))
}

func TestAWriteDoesNotHideOrLoseADirectorysValue(t *testing.T) {
	w := newWorld(t)
	whole := parseContract(`{"name": "id", "type": "int64"}, {"name": "country", "type": "string"}`)
	opts := app.WriteOptions{Contract: whole}
	w.putIDs("d/country=DE/f.parquet")
	overwrite(t, w.path("ids.csv"), []byte("id\n7\n"))
	for source, target := range map[string]string{
		"d/country=DE/f.parquet": "d/country=DE/f.parquet",
		"d/country=DE":           "flat.parquet",
		"ids.csv":                "d/country=FR/f.parquet",
	} {
		_, err := w.WriteFrom(t.Context(), app.Source{URI: w.path(source)}, w.path(target), opts)
		expectError(t, err, ports.ErrInvalid, `"country"`, "directory")
	}
	_, err := w.Write(t.Context(), batchOf(ids, `{"id": 7}`), w.path("d/country=FR/f.parquet"), opts)
	expectError(t, err, ports.ErrInvalid, `"country"`, "directory")
	w.expectRows("d/", app.ReadOptions{Where: "country = 'DE'"}, lines(`{"country":"DE","id":0}`))

	// Rows that have the column may go anywhere, and so may a null that the directory agrees with.
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("d")}, w.path("e/country=DE/f.parquet"), opts))
	null := w.path("e/country=__HIVE_DEFAULT_PARTITION__/f.parquet")
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("ids.csv")}, null, opts))
	w.expectRows("e/", app.ReadOptions{}, lines(`{"country":"DE","id":0}`, `{"country":null,"id":7}`))
}

func TestDuckDBsNullPartition(t *testing.T) {
	w := newWorld(t)
	w.putIDs("n/y=2020/f", "n/y=999/f", "n/y=NULL/f", "s/y=DE/f", "s/y=NULL/f")
	w.expectRows("n/", app.ReadOptions{Where: "y > 1000 OR y IS NULL"}, lines(`{"id":0,"y":2020}`, `{"id":2,"y":null}`))
	if w.warnings.Len() > 0 {
		t.Errorf("the warnings are %s", &w.warnings)
	}
	w.expectRows("s/", app.ReadOptions{}, lines(`{"id":3,"y":"DE"}`, `{"id":4,"y":"NULL"}`))
	if !w.warned("y=NULL") {
		t.Errorf("the warnings are %s", &w.warnings)
	}
}

func TestAPartitionMayBeginWithAnUnderscore(t *testing.T) {
	w := newWorld(t)
	w.putIDs("_year=2020/f", "old", "_temporary/_year=2021/f", "_year=2020/_a=b", ".year=2022/f")
	w.expectRows("", app.ReadOptions{}, lines(`{"_year":2020,"id":0}`, `{"_year":null,"id":1}`))
}

func TestASourcesPartitionsHaveTheContractsTypes(t *testing.T) {
	w := newWorld(t)
	w.putIDs("d/zip=10115/month=01/b=True/ts=2020-01-02%2003%3A04%3A05/f=1.50/n=/f")
	c := parseContract(`{"name": "id", "type": "int64"}, {"name": "zip", "type": "string"},
		{"name": "month", "type": "int64"}, {"name": "b", "type": "boolean"}, {"name": "ts", "type": "timestamp_us"},
		{"name": "f", "type": "decimal(4,2)"}, {"name": "n", "type": "int8"}`)
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("d")}, w.path("out"), app.WriteOptions{Contract: c}))
	w.expectRows("out", app.ReadOptions{},
		lines(`{"b":true,"f":"1.5","id":0,"month":1,"n":null,"ts":"2020-01-02T03:04:05","zip":"10115"}`))
}

func TestComparingAPartitionAsTextIsNotSilent(t *testing.T) {
	for where, misleads := range map[string]bool{
		"ts >= '2020-01-02T00:00:00'": true,
		"f > '9'":                     true,
		"f = '1.5'":                   true,
		"ts >= '2020-01-02'":          false,
		"f = '1.50' AND id >= 0":      false,
	} {
		w := newWorld(t)
		w.putIDs("ts=2020-01-02%2003%3A04%3A05/f=1.50/f", "ts=2021-01-02%2003%3A04%3A05/f=10.25/f")
		must(w.get("", app.ReadOptions{Where: where}))
		if w.warned("compared as text") != misleads {
			t.Errorf("%s: the warnings are %q", where, &w.warnings)
		}
	}
}

func TestAnUnnamedIndexIsLeftOut(t *testing.T) {
	w := newWorld(t)
	frame := parseContract(`{"name": "id", "type": "int64"}, {"name": "__index_level_0__", "type": "int64"}`)
	w.put("frame", frame, `{"id": 1, "__index_level_0__": 5}`)
	source := app.Source{URI: w.path("frame")}
	must(w.WriteFrom(t.Context(), source, w.path("out"), app.WriteOptions{Contract: ids}))
	w.expectRows("out", app.ReadOptions{}, lines(`{"id":1}`))
	if draft := must(w.GenerateContract(t.Context(), source)); len(draft.Columns) != 1 {
		t.Errorf("the draft has %v", draft.Columns)
	}
	must(w.WriteFrom(t.Context(), source, w.path("out"), app.WriteOptions{Contract: frame}))
	w.expectRows("out", app.ReadOptions{}, lines(`{"__index_level_0__":5,"id":1}`))
}

func replaceIn(t testing.TB, name, from, to string) {
	t.Helper()
	content := must(os.ReadFile(name))
	if !bytes.Contains(content, []byte(from)) {
		t.Fatalf("%s does not hold %s", name, from)
	}
	overwrite(t, name, bytes.Replace(content, []byte(from), []byte(to), 1))
}

// int96File has one timestamp, written as Spark writes it.
func int96File(t *testing.T, name string, at time.Time) {
	column := must(pqschema.NewPrimitiveNode("to", parquet.Repetitions.Required, parquet.Types.Int96, -1, -1))
	root := must(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, pqschema.FieldList{column}, -1))
	var value parquet.Int96
	binary.LittleEndian.PutUint64(value[:], uint64(at.Unix()%86400*1e9))
	binary.LittleEndian.PutUint32(value[8:], uint32(at.Unix()/86400+2440588))
	var content bytes.Buffer
	writer := pqfile.NewParquetWriter(&content, root)
	chunk := must(must(writer.AppendRowGroupChecked()).NextColumn())
	must(chunk.(*pqfile.Int96ColumnChunkWriter).WriteBatch([]parquet.Int96{value}, nil, nil))
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	overwrite(t, name, content.Bytes())
}

func TestInt96ReachesTheYear9999(t *testing.T) {
	w := newWorld(t)
	w.touch("d/_SUCCESS")
	int96File(t, w.path("d/a"), time.Date(2021, 1, 2, 0, 0, 0, 0, time.UTC))
	int96File(t, w.path("d/b"), time.Date(9999, 12, 31, 2, 0, 0, 0, time.UTC))
	for name, unit := range map[string]string{"d/a": "timestamp[ns, tz=UTC]", "d/": "timestamp[us, tz=UTC]"} {
		rows := must(w.Read(t.Context(), w.path(name), app.ReadOptions{}))
		if got := rows.Schema().Field(0).Type.String(); got != unit {
			t.Errorf("%s is read as %s", name, got)
		}
		rows.Release()
	}
	w.expectRows("d/", app.ReadOptions{}, lines(`{"to":"2021-01-02T00:00:00Z"}`, `{"to":"9999-12-31T02:00:00Z"}`))

	c := parseContract(`{"name": "to", "type": "timestamp_us", "timezone": "UTC"}`)
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("d")}, w.path("out"), app.WriteOptions{Contract: c}))
	w.expectRows("out", app.ReadOptions{}, lines(`{"to":"2021-01-02T00:00:00Z"}`, `{"to":"9999-12-31T02:00:00Z"}`))
}
