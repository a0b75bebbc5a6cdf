package app_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// The tests of tables keep theirs in the directory t.

func (w *world) convert() *app.TableChange {
	w.t.Helper()
	return must(w.ConvertTable(w.t.Context(), w.path("t"), app.TableOptions{}))
}

func (w *world) compact(fileBytes int64) *app.TableChange {
	w.t.Helper()
	return must(w.CompactTable(w.t.Context(), w.path("t"), app.CompactOptions{FileBytes: fileBytes}))
}

// usersTable makes a table whose version 0 has userRows.
func (w *world) usersTable() {
	w.put("t/first.parquet", users, userRows)
	w.convert()
}

// dataFiles lists the table's, whether or not its log names them, with any temporary file.
func (w *world) dataFiles() []string {
	return slices.DeleteFunc(w.files(), func(name string) bool {
		return strings.Contains(name, "_delta_log") || must(os.Stat(w.path(name))).IsDir()
	})
}

// expectRowsInAnyOrder reads the table's newest version.
func (w *world) expectRowsInAnyOrder(want string) {
	w.t.Helper()
	got, err := w.get("t", app.ReadOptions{})
	if err != nil || !slices.Equal(slices.Sorted(strings.Lines(got)), slices.Sorted(strings.Lines(want))) {
		w.t.Errorf("got error %v and\n%s\nwant\n%s", err, got, want)
	}
}

func userRow(id int) string {
	return fmt.Sprintf(`{"email":"%d@example.com","id":%d,"salary":5}`+"\n", id, id)
}

func TestAWriteAppendsToATable(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	result := w.put("t", users, userRow(3))
	if *result.TableVersion != 1 || result.Rows != 1 || len(result.Encrypted) != 2 {
		t.Errorf("got %+v", result)
	}

	opts := app.WriteOptions{Contract: users, UserContext: "ann", Purpose: "backfill"}
	writer := must(w.NewWriter(t.Context(), w.path("t")+"/", opts))
	defer func() { _ = writer.Close() }()
	for _, id := range []int{4, 5} {
		if err := writer.WriteBatch(batchOf(users, userRow(id))); err != nil {
			t.Fatal(err)
		}
	}
	w.expectRowsInAnyOrder(userRows + userRow(3))
	must(writer.Commit())
	w.expectRowsInAnyOrder(userRows + userRow(3) + userRow(4) + userRow(5))
	w.expectRows("t", app.ReadOptions{AtVersion: new(int64(0))}, userRows)

	history := must(w.TableHistory(t.Context(), w.path("t")))
	newest := history[0]
	if len(history) != 3 || history[2].Operation != "CONVERT" || newest.Version != 2 || newest.Operation != "WRITE" ||
		newest.Identity != "ann" || newest.Purpose != "backfill" || newest.FilesAdded != 1 || newest.Time.IsZero() {
		t.Errorf("got %+v", history)
	}
}

func TestAnAppendThatIsRefusedLeavesNothing(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	write := func(rows string, opts app.WriteOptions) error {
		_, err := w.Write(t.Context(), batchOf(opts.Contract, rows), w.path("t"), opts)
		return err
	}
	expectError(t, write(userRows, app.WriteOptions{Contract: users, NoClobber: true}), ports.ErrExists)
	expectError(t, write(`{"id":null}`, app.WriteOptions{Contract: users}), nil, "required")
	expectError(t, write(userRows, app.WriteOptions{Contract: plainUsers}), ports.ErrInvalid, "stops being encrypted")

	writer := must(w.NewWriter(t.Context(), w.path("t"), app.WriteOptions{Contract: users}))
	if err := errors.Join(writer.WriteBatch(batchOf(users, userRows)), writer.Close()); err != nil {
		t.Fatal(err)
	}
	if w.expectRowsInAnyOrder(userRows); len(w.dataFiles()) != 1 {
		t.Errorf("there are the files %v", w.dataFiles())
	}
}

var plainUsers = parseContract(`{"name": "id", "type": "int64", "required": true},
	{"name": "email", "type": "string"}, {"name": "salary", "type": "int32"}`)

func TestEveryCallOfAnAppendCanFail(t *testing.T) {
	for _, how := range []string{"error", "panic"} {
		for n, wasMet := int64(1), true; wasMet; n++ {
			w := newWorld(t) // since a longer log would take more calls, without end
			w.usersTable()
			before := must(w.get("t", app.ReadOptions{}))
			var calls atomic.Int64
			w.intercept(func(call string) error {
				if calls.Add(1) != n {
					return nil
				}
				if how == "panic" {
					panic("secret")
				}
				return ports.Errorf(ports.ErrUnavailable, "broken")
			})
			row := userRow(int(n))
			result, err := w.Write(t.Context(), batchOf(users, row), w.path("t"), app.WriteOptions{Contract: users})
			wasMet = calls.Load() >= n
			w.before.Store(nil)
			after, readErr := w.get("t", app.ReadOptions{})
			isWhole := len(after) == len(before+row) || (after == before && result == nil)
			if readErr != nil || !isWhole || (err == nil && result == nil) {
				t.Fatalf("%s at call %d gave %v, and then a read %v and\n%s", how, n, err, readErr, after)
			}
			isSaid := result != nil || strings.Contains(fmt.Sprint(err), "unknown")
			if after != before && (!isSaid || errors.Is(err, ports.ErrUnavailable)) {
				t.Errorf("%s at call %d invites a retry, which would double the rows: %v", how, n, err)
			}
		}
	}
}

// A silentStore commits an entry of the log, and answers nothing from then on.
type silentStore struct {
	ports.ObjectStore
	w *world
}

func (s silentStore) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	upload, err := s.ObjectStore.Create(ctx, at, opts)
	if strings.HasSuffix(at.Path, "1.json") {
		return silentUpload{upload, s.w}, err
	}
	return upload, err
}

type silentUpload struct {
	ports.Upload
	w *world
}

func (u silentUpload) Commit() error {
	silence := ports.Errorf(ports.ErrUnavailable, "no answer")
	u.w.intercept(func(call string) error {
		if strings.HasPrefix(call, "store.") {
			return silence
		}
		return nil
	})
	return errors.Join(u.Upload.Commit(), silence)
}

func TestAnAppendOfUnknownOutcomeInvitesNoRetry(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	w.store = silentStore{w.store, w}
	w.reopen()
	_, err := w.Write(t.Context(), batchOf(users, userRow(3)), w.path("t"), app.WriteOptions{Contract: users})
	expectError(t, err, nil, "unknown", "table's history", "no answer")
	if errors.Is(err, ports.ErrUnavailable) {
		t.Errorf("%v is of a kind that may be tried again", err)
	}
	w.before.Store(nil)
	w.expectRowsInAnyOrder(userRows + userRow(3))
}

func TestRivalAppends(t *testing.T) {
	w := newWorld(t)
	w.usersTable()
	want := userRows
	var wg sync.WaitGroup
	for id := 10; id < 22; id++ {
		want += userRow(id)
		wg.Go(func() { w.put("t", users, userRow(id)) })
	}
	wg.Wait()
	w.expectRowsInAnyOrder(want)
}

func TestAnAppendKeepsPartitionsAndStoresMicroseconds(t *testing.T) {
	w := newWorld(t)
	events := parseContract(`{"name": "day", "type": "date32"}, {"name": "at", "type": "timestamp_ms"}`)
	w.put("t/day=2026-01-01/a.parquet", parseContract(`{"name": "at", "type": "timestamp_ms"}`),
		`{"at":"2026-01-01T01:00:00.001"}`)
	w.convert()
	w.put("t", events, `{"at":"2026-01-01T02:00:00.002","day":"2026-01-01"} {"at":"2026-01-02T03:00:00","day":null}`)
	before := must(w.get("t", app.ReadOptions{}))
	if strings.Count(before, `"day":"2026-01-01"`) != 2 || !strings.Contains(before, "02:00:00.002") {
		t.Errorf("got %s", before)
	}
	if change := w.compact(0); change.FilesRemoved != 2 || change.FilesAdded != 1 {
		t.Errorf("got %+v", change)
	}
	w.expectRowsInAnyOrder(before)
}

// expectNotInLog looks into every commit, and decodes every checkpoint.
func (w *world) expectNotInLog(present string, absent ...string) {
	w.t.Helper()
	var checkpoints int
	for _, entry := range must(os.ReadDir(w.path("t/_delta_log"))) {
		text := must(os.ReadFile(w.path("t/_delta_log/" + entry.Name())))
		if filepath.Ext(entry.Name()) == ".parquet" {
			checkpoints++
			if err := os.WriteFile(w.path("checkpoint.parquet"), text, 0o600); err != nil {
				w.t.Fatal(err)
			}
			text = []byte(must(w.get("checkpoint.parquet", app.ReadOptions{})))
			if !bytes.Contains(text, []byte(present)) {
				w.t.Errorf("%s lacks %s, so it may not have been searched: %s", entry.Name(), present, text)
			}
		}
		for _, secret := range absent {
			if bytes.Contains(text, []byte(secret)) {
				w.t.Errorf("%s has %s", entry.Name(), secret)
			}
		}
	}
	if checkpoints == 0 {
		w.t.Error("there is no checkpoint")
	}
}

func TestNothingOfAnEncryptedColumnIsInATablesLog(t *testing.T) {
	columns := `{"name": "open", "type": "string"}, {"name": "text", "type": "string"%[1]s},
		{"name": "number", "type": "int64"%[1]s}, {"name": "nulls", "type": "int64"%[1]s},
		{"name": "home", "type": "struct", "fields": [{"name": "street", "type": "string"%[1]s}]}`
	secret := parseContract(fmt.Sprintf(columns, `, "key_id": "hr"`))
	const row = `{"open":"VISIBLE","text":"MARKER","number":7355608123456789,"home":{"street":"MARKER"}}`

	w := newWorld(t)
	w.put("t/plain.parquet", parseContract(fmt.Sprintf(columns, "")), row) // another file encrypts its columns
	w.put("t/secret.parquet", secret, row)
	w.convert()
	for range 8 {
		w.put("t", secret, row)
	}
	w.compact(0)
	must(w.RestoreTable(t.Context(), w.path("t"), 3, app.TableOptions{}))
	// A column's name is followed by a colon only as a key of the statistics.
	w.expectNotInLog("VISIBLE", "MARKER", "7355608123456789", `text\":`, `number\":`, `nulls\":`, `street\":`)
}

func TestAnEncryptedFooterKeepsEveryColumnOutOfTheLog(t *testing.T) {
	w := newWorld(t, func(c *app.Config) { c.EncryptFooter = true })
	w.usersTable()
	for range 9 {
		w.put("t", users, userRows)
	}
	w.compact(0)
	w.expectNotInLog("numRecords", "minValues", "maxValues", "nullCount")
}

func TestAColumnThatBecomesEncryptedIsWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.put("t/first.parquet", plainUsers, userRows)
	w.convert()
	w.put("t", users, userRow(3))
	if !strings.Contains(w.warnings.String(), "still hold it in plaintext") {
		t.Errorf("got the warnings %q", w.warnings.String())
	}

	// Going back does not let it be written in plaintext again.
	must(w.RestoreTable(t.Context(), w.path("t"), 0, app.TableOptions{}))
	_, err := w.Write(t.Context(), batchOf(users, userRows), w.path("t"), app.WriteOptions{Contract: plainUsers})
	expectError(t, err, ports.ErrInvalid, "stops being encrypted")
}

func TestAnotherEnginesTableIsTakenOverOnlyForEncryption(t *testing.T) {
	w := newWorld(t)
	w.put("t/first.parquet", plainUsers, userRows)
	w.convert()
	first := w.path("t/_delta_log/00000000000000000000.json")
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(must(os.ReadFile(first))))), func(l string) bool {
		return strings.HasPrefix(l, `{"protocol"`)
	})
	foreign := strings.Join(lines, "") + `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`
	if err := os.WriteFile(first, []byte(foreign), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []*contract.Contract{plainUsers, users} {
		version := *w.put("t", c, userRow(3)).TableVersion
		commit := string(must(os.ReadFile(w.path(fmt.Sprintf("t/_delta_log/%020d.json", version)))))
		const feature = "holonomyColumnEncryption"
		if want := c == users; strings.Contains(commit, feature) != want ||
			strings.Contains(w.warnings.String(), feature) != want {
			t.Errorf("got the commit %s and the warnings %q", commit, w.warnings.String())
		}
	}
}

func TestTableOperationsRefuseWhatIsNoTable(t *testing.T) {
	w := newWorld(t)
	w.put("t/first.parquet", users, userRows)
	for name, operation := range map[string]func(context.Context, string) error{
		"history": func(ctx context.Context, uri string) error { return errorOf(w.TableHistory(ctx, uri)) },
		"restore": func(ctx context.Context, uri string) error {
			return errorOf(w.RestoreTable(ctx, uri, 0, app.TableOptions{}))
		},
		"compact": func(ctx context.Context, uri string) error {
			return errorOf(w.CompactTable(ctx, uri, app.CompactOptions{}))
		},
		"vacuum": func(ctx context.Context, uri string) error {
			return errorOf(w.VacuumTable(ctx, uri, app.VacuumOptions{OlderThan: new(noRetention)}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectError(t, operation(t.Context(), w.path("t")), ports.ErrNotFound, "not a Delta table")
		})
	}
	if !slices.Equal(w.files(), []string{"t", "t/first.parquet"}) {
		t.Errorf("there are the files %v", w.files())
	}
}

func errorOf[T any](_ T, err error) error { return err }
