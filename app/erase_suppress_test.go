package app_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

var ofFirstUserForGood = app.EraseOptions{Where: ofFirstUser.Where, Suppress: true}

type spyReplacer struct{ spyStore }

func (s spyReplacer) CreateReplacement(ctx context.Context, at ports.Location, version string) (ports.Upload, error) {
	upload, err := s.ObjectStore.(ports.Replacer).CreateReplacement(ctx, at, version)
	return spyUpload{upload, s.w}, err
}

// inEachWriteTarget gives test a dataset t with userRows, and a target that adds to it.
func inEachWriteTarget(t *testing.T, test func(w *world, target string)) {
	for name, target := range map[string]string{"a file": "t/f", "a partition": "t/k=1/j=2/f", "a table": "t"} {
		t.Run(name, func(t *testing.T) {
			w := newErasableWorld(t)
			w.put("t/first.parquet", users, userRows)
			if target == "t" {
				w.convert()
			}
			test(w, target)
		})
	}
}

func TestWritesDropAndCountSuppressedRows(t *testing.T) {
	inEachWriteTarget(t, func(w *world, target string) {
		w.expectErased("t", ofFirstUserForGood, 1)
		csv := app.Source{Format: "csv", Reader: strings.NewReader("id,email,salary\n1,a@example.com,1\n3,,1\n")}
		result := must(w.WriteFrom(w.t.Context(), csv, w.path(target), app.WriteOptions{Contract: users}))
		if result.Rows != 1 || result.RowsSuppressed != 1 {
			w.t.Errorf("a file gave %+v", result)
		}
		w.expectIDsLeft("t/", "2 3")

		writer := must(w.NewWriter(w.t.Context(), w.path(target), app.WriteOptions{Contract: users}))
		for _, rows := range []string{userRows, userRow(4), `{"id": 5, "email": "a@example.com"}`} {
			if err := writer.WriteBatch(batchOf(users, rows)); err != nil {
				w.t.Fatal(err)
			}
		}
		if result := must(writer.Commit()); result.Rows != 2 || result.RowsSuppressed != 2 {
			w.t.Errorf("a Writer gave %+v", result)
		}
		w.expectErased("t", ofFirstUser, 0)

		for says, secret := range map[string]string{"need a secret": "", "another hash secret": "fedcba9876543210"} {
			w.reopen(func(c *app.Config) { c.HashSecret = []byte(secret) })
			_, err := w.NewWriter(w.t.Context(), w.path(target), app.WriteOptions{Contract: users})
			expectError(w.t, err, ports.ErrInvalid, says)
		}
	})
}

// suppressFirstUser is an erasure in another process. It is not the last share, and so waits for no upload.
func (w *world) suppressFirstUser() {
	other := &world{t: w.t, dir: w.dir, mem: w.mem, kms: w.kms, registry: w.registry, store: w.store}
	other.reopen(other.erasable)
	for share := range 16 {
		opts := ofFirstUserForGood
		opts.Share, opts.Shares = share, 17
		if must(other.erase("t", opts)).RowsErased > 0 {
			return
		}
	}
}

func TestAnOpenWriterDoesNotBringAPersonBack(t *testing.T) {
	inEachWriteTarget(t, func(w *world, target string) {
		writer := must(w.NewWriter(w.t.Context(), w.path(target), app.WriteOptions{Contract: users}))
		w.suppressFirstUser()
		if err := writer.WriteBatch(batchOf(users, `{"id": 3, "email": "a@example.com"}`)); err != nil {
			w.t.Fatal(err)
		}
		expectError(w.t, errorOf(writer.Commit()), ports.ErrChanged, "during the load")
		w.expectRows("t/", app.ReadOptions{Where: "id = 3"}, "")
	})
}

func TestAnErasureDuringACommitIsNoticed(t *testing.T) {
	inEachWriteTarget(t, func(w *world, target string) {
		w.reopen(func(c *app.Config) { c.HashSecret = []byte(hashSecret) })
		writer := must(w.NewWriter(w.t.Context(), w.path(target), app.WriteOptions{Contract: users}))
		var once sync.Once
		w.intercept(func(call string) error {
			if call == "store.Commit" {
				once.Do(w.suppressFirstUser)
			}
			return nil
		})
		if err := writer.WriteBatch(batchOf(users, userRows)); err != nil {
			w.t.Fatal(err)
		}
		result, err := writer.Commit()
		if err == nil || !strings.Contains(err.Error(), "erase them again") || errors.Is(err, ports.ErrChanged) {
			w.t.Errorf("got %v, want an error that invites no second write", err)
		}
		if result == nil {
			w.t.Error("there is no result, though the rows are written")
		}
	})
}

// unlistedStore answers as S3 does to someone who may not list a bucket.
type unlistedStore struct{ ports.ObjectStore }

func (s unlistedStore) ReadTail(ctx context.Context, at ports.Location, n int64) (ports.Object, []byte, error) {
	o, tail, err := s.ObjectStore.ReadTail(ctx, at, n)
	if err != nil {
		err = ports.Errorf(ports.ErrDenied, "access denied")
	}
	return o, tail, err
}

func TestAWriterWhoMayNotListKeepsToTheList(t *testing.T) {
	w := newErasableWorld(t)
	w.put("t/k=1/f.parquet", users, userRows)
	w.expectErased("t", ofFirstUserForGood, 1)
	w.reopen(w.erasable, func(c *app.Config) { c.Stores["file"] = unlistedStore{w.store} })
	if result := w.put("t/k=2/f.parquet", users, userRows); result.RowsSuppressed != 1 {
		t.Errorf("got %+v", result)
	}
	w.put("elsewhere/f.parquet", users, userRows)
	if !w.warned("does not say whether this dataset suppresses") {
		t.Errorf("the warnings are\n%s", &w.warnings)
	}
}

func TestAListReachesADirectoryBelowAPartition(t *testing.T) {
	w := newErasableWorld(t)
	w.put("t/env=prod/orders/1.parquet", users, userRows)
	w.expectErased("t", ofFirstUserForGood, 1)
	if result := w.put("t/env=prod/orders/2.parquet", users, userRows); result.RowsSuppressed != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestListsBelowTheNamedDirectoryAreWarnedOf(t *testing.T) {
	w := newErasableWorld(t)
	w.put("t/2026/09/f.parquet", users, userRows)
	w.expectErased("t/2026/09", ofFirstUserForGood, 1)
	if w.warned("a new directory") {
		t.Errorf("the warnings are\n%s", &w.warnings)
	}
	w.expectErased("t", ofFirstUserForGood, 0)
	if !w.warned("a new directory") {
		t.Errorf("the warnings are\n%s", &w.warnings)
	}
}

func TestSuppressionOutlastsAChangeOfType(t *testing.T) {
	w := newErasableWorld(t)
	typed := func(name string) string {
		return `{"name": "u", "type": "struct", "fields": [{"name": "id", "type": "` + name + `"}]}`
	}
	w.put("d/1", parseContract(typed("null")), `{"u": {}}`)
	w.put("d/2", parseContract(typed("int8")), `{"u": {"id": 7}} {"u": null}`)
	w.put("d/3", parseContract(typed("int16")), `{"u": {"id": 300}}`)
	opts := app.EraseOptions{Column: "u.id", Values: []string{"7", "007", "300.0", "70000"}, Suppress: true}
	if report := w.expectErased("d", opts, 2); report.ValuesSuppressed != 3 {
		t.Errorf("the report is %+v", report)
	}
	rows := `{"u": {"id": 7}} {"u": {"id": 300}} {"u": {"id": 70000}} {"u": {"id": 8}} {"u": {}} {}`
	if result := w.put("d/4", parseContract(typed("int64")), rows); result.RowsSuppressed != 3 {
		t.Errorf("got %+v", result)
	}
}

func TestWhatCannotBeSuppressedIsNotErased(t *testing.T) {
	w := newErasableWorld(t)
	w.put("d/k=1/f", users, userRows)
	for _, part := range []string{"d/k=1/f", "d/k=1/"} {
		expectError(t, errorOf(w.erase(part, ofFirstUserForGood)), ports.ErrInvalid, "name the dataset")
	}
	dry := ofFirstUserForGood
	dry.DryRun = true
	w.expectErased("d", dry, 1)
	w.reopen()
	expectError(t, errorOf(w.erase("d", ofFirstUserForGood)), ports.ErrInvalid, "need a secret")
	if _, err := os.Stat(w.path("d/_holonomy")); err == nil {
		t.Error("a list was made")
	}
	w.expectIDsLeft("d/", "1 2")
}
