//go:build integration && linux

package postgres_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const contract = `{"name": "t", "columns": [
	{"name": "id", "type": "int64"}, {"name": "note", "type": "string", "tags": ["pii"]},
	{"name": "tags", "type": "list", "items": {"type": "string"}},
	{"name": "grid", "type": "list", "items": {"type": "list", "items": {"type": "int32"}}},
	{"name": "blob", "type": "binary"}, {"name": "blobs", "type": "list", "items": {"type": "binary"}},
	{"name": "ok", "type": "boolean"}, {"name": "price", "type": "decimal(30,4)"}, {"name": "ratio", "type": "float64"},
	{"name": "day", "type": "date32"}, {"name": "at", "type": "timestamp_us", "timezone": "UTC"},
	{"name": "times", "type": "list", "items": {"type": "timestamp_us", "timezone": "UTC"}},
	{"name": "last", "type": "string"}]}`

const table = `
CREATE TABLE t (id bigint, note text, tags text[], grid int[][], blob bytea, blobs bytea[], ok boolean,
	price numeric(30,4), ratio float8, day date, at timestamptz, times timestamptz[], last text);
INSERT INTO t VALUES
	(1, 'plain', '{a,b}', '{{1,2},{3,NULL}}', '\x00ff5c0a', ARRAY['\x00'::bytea, '', NULL], true,
		12345678901234567890123456.7891, 0.1, '2026-01-31', '2026-01-31 13:45:00.123456+01',
		ARRAY['2026-01-31 00:00:00Z'::timestamptz, NULL], 'é😀'),
	(2, '', '{}', '{}', '', '{}', false, -0.0001, '-Infinity', '0001-01-01', '1969-12-31 23:59:59Z', '{}', '');
INSERT INTO t (id) VALUES (3);
INSERT INTO t (id, note, tags, last) VALUES
	(4, E'tab\tline\nreturn\r\n"quote", \\ \b\f\x0b\x01', ARRAY[E'a\tb\n', '"q"', E'\\', 'x,y', '{}'], E'end\r'),
	(5, '\N', ARRAY['NULL', NULL, '', ' a ', '\N'], '\.'),
	(6, '"Big" day', ARRAY['é'], E'\n\\.\n'),
	(7, ' spaced ', NULL, 'C:\dir\');
INSERT INTO t (id, tags, grid) VALUES (8, '[0:1]={a,b}', '[-1:-1][2:3]={{1,2}}'), (NULL, NULL, NULL);
`

// rows leaves out the nulls.
const rows = `
{"id": 1, "note": "plain", "tags": ["a", "b"], "grid": [[1, 2], [3, null]], "blob": "AP9cCg==",
	"blobs": ["AA==", "", null], "ok": true, "price": 12345678901234567890123456.7891, "ratio": 0.1,
	"day": "2026-01-31", "at": "2026-01-31T12:45:00.123456Z", "times": ["2026-01-31T00:00:00Z", null], "last": "é😀"}
{"id": 2, "note": "", "tags": [], "grid": [], "blob": "", "blobs": [], "ok": false, "price": -0.0001,
	"ratio": "-Infinity", "day": "0001-01-01", "at": "1969-12-31T23:59:59Z", "times": [], "last": ""}
{"id": 3}
{"id": 4, "note": "tab\tline\nreturn\r\n\"quote\", \\ \b\f\u000b\u0001",
	"tags": ["a\tb\n", "\"q\"", "\\", "x,y", "{}"], "last": "end\r"}
{"id": 5, "note": "\\N", "tags": ["NULL", null, "", " a ", "\\N"], "last": "\\."}
{"id": 6, "note": "\"Big\" day", "tags": ["é"], "last": "\n\\.\n"}
{"id": 7, "note": " spaced ", "last": "C:\\dir\\"}
{"id": 8, "tags": ["a", "b"], "grid": [[1, 2]]}
{}
`

func decodeRows(t *testing.T, text []byte) (all []map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for decoder.More() {
		var row map[string]any
		must(t, decoder.Decode(&row))
		for name, value := range row {
			if value == nil {
				delete(row, name)
			}
		}
		all = append(all, row)
	}
	return all
}

func TestWhatCopyWritesLoadsExactly(t *testing.T) {
	s := startServer(t)
	s.run(t, table)
	dir := t.TempDir()
	t.Setenv("HOLONOMY_KMS_PROVIDER", "local")
	t.Setenv("HOLONOMY_KMS_KEYRING", filepath.Join(dir, "keyring"))
	t.Setenv("HOLONOMY_AUDIT_FILE", filepath.Join(dir, "audit.jsonl"))
	t.Chdir(dir)
	must(t, os.WriteFile("contract.json", []byte(contract), 0o600))

	text := []string{"--format", "tsv", "--quote", "none", "--escape", "backslash"}
	csv := []string{"--format", "csv"}
	for _, export := range []struct {
		options string
		flags   []string
	}{
		{"FORMAT text", slices.Concat(text, []string{"--no-header"})},
		{"FORMAT text, HEADER", slices.Concat(text, []string{"--null", `\N`})},
		{"FORMAT text, DELIMITER ',', NULL 'nil'", slices.Concat(text, []string{"--no-header", "--null", "nil"})},
		{"FORMAT csv", slices.Concat(csv, []string{"--no-header"})},
		{"FORMAT csv, HEADER", slices.Concat(csv, []string{"--unquoted-empty", "null"})},
		{"FORMAT csv, HEADER, FORCE_QUOTE *", slices.Concat(csv, []string{"--unquoted-empty", "null"})},
		{
			`FORMAT csv, HEADER, DELIMITER E'\t', NULL '\N'`,
			slices.Concat(csv, []string{"--null", `\N`, "--unquoted-empty", "string"}),
		},
	} {
		t.Run(export.options, func(t *testing.T) {
			copied := s.run(t, "SET TIME ZONE INTERVAL '05:30' HOUR TO MINUTE;"+
				"COPY (SELECT * FROM t ORDER BY id) TO STDOUT ("+export.options+")")
			must(t, os.WriteFile("export", copied, 0o600))
			write := []string{"write", "export", "t.parquet", "--contract", "contract.json"}
			output(t, exec.Command("holonomy", append(write, export.flags...)...))
			got := output(t, exec.Command("holonomy", "read", "t.parquet", "--format", "jsonl"))
			if diff := cmp.Diff(decodeRows(t, []byte(rows)), decodeRows(t, got)); diff != "" {
				t.Errorf("-want +got:\n%s\nfrom:\n%s", diff, copied)
			}
		})
	}
}
