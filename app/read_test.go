package app_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/adapters/kms/local"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func overwrite(t testing.TB, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// manyUsers returns rows that are too large for the first request to hold.
func manyUsers(n int) string {
	var b strings.Builder
	for i := range uint64(n) {
		fmt.Fprintf(&b, `{"email":"%x@%x","id":%d,"salary":%d}`+"\n", i*0x9e3779b97f4a7c15, i*0xc2b2ae3d27d4eb4f, i, i%7)
	}
	return b.String()
}

func TestOnlyTheKeysOfWantedColumnsAreUnwrapped(t *testing.T) {
	w := newWorld(t)
	w.put("f", users, userRows)
	w.intercept(func(call string) error {
		if call == "kms.Unwrap hr" {
			return ports.Errorf(ports.ErrDenied, "no")
		}
		return nil
	})
	w.expectRows("f", app.ReadOptions{Columns: []string{"email", "id"}, Limit: new(int64(1))}, `{"email":"a@example.com","id":1}`+"\n")
	_, err := w.get("f", app.ReadOptions{})
	expectError(t, err, ports.ErrDenied, `"salary"`)
	if got := w.outcomes(); got[len(got)-1] != "read refused" {
		t.Errorf("the audit log has %q", got)
	}
	_, err = w.get("f", app.ReadOptions{Columns: []string{"emial"}})
	expectError(t, err, ports.ErrInvalid, "id, email, salary")
}

func TestNoVerifyUsesNoKey(t *testing.T) {
	w := newWorld(t)
	w.put("f", users, userRows)
	w.expectRows("f", app.ReadOptions{NoVerify: true}, "{\"id\":1}\n{\"id\":2}\n")
	_, err := w.get("f", app.ReadOptions{NoVerify: true, Columns: []string{"email"}})
	expectError(t, err, ports.ErrDenied, `"email"`)
	if found := must(w.Inspect(t.Context(), w.path("f"))); found.Columns[2].KeyID != "hr" || w.count("kms.Unwrap") != 0 {
		t.Errorf("got %+v after %d unwraps", found, w.count("kms.Unwrap"))
	}
}

// TestEveryByteIsGuarded changes each byte of a file in which all columns are
// encrypted, but for the magic at its start, which is never read. Nor is its page index, with no filter.
func TestEveryByteIsGuarded(t *testing.T) {
	c := parseContract(`{"name": "email", "type": "list", "items": {"type": "string"}, "tags": ["pii"]}`)
	for _, encryptFooter := range []bool{false, true} {
		w := newWorld(t, func(c *app.Config) { c.EncryptFooter, c.Compression = encryptFooter, "none" })
		w.put("f", c, `{"email": ["MARKER", "MARKER", "MARKER"]}`)
		good := must(os.ReadFile(w.path("f")))
		if bytes.Contains(good, []byte("MARKER")) {
			t.Fatal("the file holds a value in plaintext")
		}
		keyMetadata := [2]int{bytes.LastIndex(good, []byte(`{"keyMaterialType"`)), 0}
		keyMetadata[1] = keyMetadata[0] + bytes.IndexByte(good[keyMetadata[0]:], '}')
		if encryptFooter { // the one byte that would turn the algorithm into CTR
			overwrite(t, w.path("f"), bytes.Replace(good, []byte{0x1c, 0x1c, 0x28, 16}, []byte{0x1c, 0x2c, 0x28, 16}, 1))
			_, err := w.get("f", app.ReadOptions{})
			expectError(t, err, ports.ErrCorrupt, "AES_GCM_CTR_V1")
		}
		pagesEnd := 4
		for range 2 { // the one page's header and body, each after its length
			pagesEnd += 4 + int(binary.LittleEndian.Uint32(good[pagesEnd:]))
		}
		footerStart := len(good) - int(must(parquet.FooterBytes(good, int64(len(good)))))
		for i := 4; i < len(good); i++ {
			bad := slices.Clone(good)
			bad[i] ^= 1 << (i % 8)
			overwrite(t, w.path("f"), bad)
			rows, err := w.get("f", app.ReadOptions{})
			inKey := keyMetadata[0] <= i && i <= keyMetadata[1]
			// Nothing covers what stands before an encrypted footer, and some of it is not used.
			harmless := encryptFooter && keyMetadata[0]-8 <= i && i <= keyMetadata[1] && strings.Count(rows, "MARKER") == 3
			harmless = harmless || (pagesEnd <= i && i < footerStart && strings.Count(rows, "MARKER") == 3)
			if !errors.Is(err, ports.ErrCorrupt) && (!inKey || !errors.Is(err, ports.ErrDenied)) && !harmless {
				t.Fatalf("byte %d of %d, after %q: got %q, %v", i, len(good), good[max(0, i-20):i], rows, err)
			}
			overwrite(t, w.path("f"), good[:i])
			_, err = w.get("f", app.ReadOptions{})
			expectError(t, err, ports.ErrCorrupt)
		}
	}
}

func TestAPlaintextFileCannotStandInForAnEncryptedOne(t *testing.T) {
	w := newWorld(t)
	weak := parseContract(`{"name": "id", "type": "int64", "encrypt": true}, {"name": "email", "type": "string"}, {"name": "salary", "type": "int32"}`)
	w.put("signed", weak, userRows)
	weak.Columns[0].Encrypt = false
	w.put("unsigned", weak, userRows)
	strict := must(policy.Parse([]byte(`{"encryption": {"required_columns": ["email"]}}`)))
	for _, name := range []string{"signed", "unsigned"} {
		w.expectRows(name, app.ReadOptions{}, userRows)
		_, err := w.get(name, app.ReadOptions{Policy: strict})
		expectError(t, err, ports.ErrCorrupt, `"email" is plaintext`)
		must(w.PublishContract(t.Context(), users, w.path(name)))
		_, err = w.get(name, app.ReadOptions{Columns: []string{"id"}})
		expectError(t, err, ports.ErrCorrupt, `"email" is plaintext`)
	}
	w.put("without the columns", parseContract(`{"name": "id", "type": "int64"}`), `{"id": 1}`)
	must(w.PublishContract(t.Context(), users, w.dir))
	_, err := w.get("without the columns", app.ReadOptions{})
	expectError(t, err, ports.ErrCorrupt, "not signed")

	// Writing it again is the cure.
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("unsigned"), Format: "parquet"}, w.path("unsigned"), app.WriteOptions{}))
	w.expectRows("unsigned", app.ReadOptions{}, userRows)
}

func TestAnEncryptedSourceStaysEncrypted(t *testing.T) {
	w := newWorld(t)
	w.put("f.parquet", users, userRows)
	opts := app.WriteOptions{Contract: parseContract(`{"name": "id", "type": "int64"}, {"name": "email", "type": "string"}, {"name": "salary", "type": "int32"}`)}
	_, err := w.WriteFrom(t.Context(), app.Source{URI: w.path("f.parquet"), Decrypt: []string{"salary"}}, w.path("g"), opts)
	expectError(t, err, app.ErrWouldDecrypt, `["email"]`)
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("f.parquet"), Decrypt: []string{"salary", "email"}}, w.path("g"), opts))
	w.expectRows("g", app.ReadOptions{NoVerify: true}, userRows)
}

func TestEveryCallOfAReadCanFail(t *testing.T) {
	w := newWorld(t, func(c *app.Config) { c.RowGroupBytes = 100 << 10 })
	want := manyUsers(10_000)
	w.put("f", users, want)
	broken := ports.Errorf(ports.ErrUnavailable, "broken")
	for n := int64(0); ; n++ {
		w.reopen()
		var calls atomic.Int64
		w.intercept(func(string) error {
			if calls.Add(1)-1 == n {
				return broken
			}
			return nil
		})
		got, err := w.get("f", app.ReadOptions{})
		if calls.Load() <= n {
			if err != nil || got != want || w.count("store.ReadRange") == 0 {
				t.Fatalf("with no failure: %v", err)
			}
			return
		}
		if !errors.Is(err, broken) || !strings.HasPrefix(want, got) {
			t.Fatalf("failing call %d gave %v", n, err)
		}
	}
}

var update = flag.Bool("update", false, "write the golden files of a new format version")

// TestGoldenFiles reads files of every released format. Never rewrite one.
func TestGoldenFiles(t *testing.T) {
	c := must(app.LoadContract("testdata/format1/contract.json"))
	want := string(must(os.ReadFile("testdata/format1/rows.jsonl")))
	for name, encryptFooter := range map[string]bool{"signed.parquet": false, "encrypted.parquet": true} {
		w := newWorld(t, func(c *app.Config) { c.EncryptFooter = encryptFooter })
		if w.dir, w.kms = "testdata/format1", local.New("testdata/format1/keyring", nil); *update {
			w.put(name, c, want)
		}
		w.expectRows(name, app.ReadOptions{}, want)
		if found := must(w.Inspect(t.Context(), w.path(name))); found.Contracts[0] != "golden 1.0" || found.Columns[1].Tags[0] != "pii" {
			t.Errorf("got %+v", found)
		}
	}
}
