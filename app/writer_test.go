package app_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func smallGroups(c *app.Config) { c.RowGroupBytes = 16 }

func TestAnUnfinishedWriteLeavesNothing(t *testing.T) {
	ways := map[string]func(w *world, writer *app.Writer, cancel func()){
		"closed":    func(_ *world, writer *app.Writer, _ func()) { _ = writer.Close() },
		"cancelled": func(_ *world, _ *app.Writer, cancel func()) { cancel() },
		"failed":    func(_ *world, writer *app.Writer, _ func()) { _ = writer.WriteBatch(batchOf(users, `{"id": null}`)) },
		"panicked": func(_ *world, writer *app.Writer, _ func()) {
			defer func() { _ = recover() }()
			defer func() { _ = writer.Close() }()
			panic("in the caller's code")
		},
		"engine closed": func(w *world, _ *app.Writer, _ func()) { _ = w.Close() },
	}
	for name, abandon := range ways {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, smallGroups)
			w.put("old", users, userRows)
			for _, target := range []string{"old", "new/dir/f"} {
				w.reopen(smallGroups)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				writer := must(w.NewWriter(ctx, w.path(target), app.WriteOptions{Contract: users}))
				if err := writer.WriteBatch(batchOf(users, strings.Repeat(`{"id": 9}`, 10))); err != nil {
					t.Fatal(err)
				}
				abandon(w, writer, cancel)
				if writer.WriteBatch(batchOf(users, userRows)) == nil {
					t.Error("WriteBatch still works")
				}
				if result, err := writer.Commit(); result != nil || err == nil {
					t.Errorf("Commit gave %v, %v", result, err)
				}
			}
			if files := w.files(); !slices.Equal(files, []string{"old"}) {
				t.Errorf("left %q", files)
			}
			w.reopen()
			w.expectRows("old", app.ReadOptions{}, userRows)
		})
	}
}

func TestDroppedWritersAndRowsAreCollected(t *testing.T) {
	w := newWorld(t, smallGroups)
	w.put("old", users, userRows)
	ended := make(chan bool, 2)
	w.intercept(func(call string) error {
		if call == "audit aborted" {
			ended <- true
		}
		return nil
	})
	if err := must(w.NewWriter(t.Context(), w.path("f"), app.WriteOptions{Contract: users})).WriteBatch(batchOf(users, userRows)); err != nil {
		t.Fatal(err)
	}
	must(w.Read(t.Context(), w.path("old"), app.ReadOptions{}))
	for len(ended) < 2 {
		runtime.GC()
		runtime.Gosched()
	}
	if files := w.files(); !slices.Equal(files, []string{"old"}) {
		t.Errorf("left %q", files)
	}
}

func TestNoBatchesMakeAnEmptyFile(t *testing.T) {
	w := newWorld(t)
	writer := must(w.NewWriter(t.Context(), w.path("f"), app.WriteOptions{Contract: users}))
	first := must(writer.Commit())
	if again := must(writer.Commit()); first.Rows != 0 || again != first || writer.Close() != nil {
		t.Errorf("got %v, then %v", first, again)
	}
	expectError(t, writer.WriteBatch(batchOf(users, userRows)), ports.ErrInvalid, "after Commit")
	must(w.PublishContract(t.Context(), users, w.dir))
	w.expectRows("f", app.ReadOptions{}, "")
	if size := must(os.Stat(w.path("f"))).Size(); size != first.Bytes {
		t.Errorf("the file has %d bytes, and the result says %d", size, first.Bytes)
	}
}

// TestEveryCallCanFail fails call 0, then 1, then 2, until the write gets to its commit.
func TestEveryCallCanFail(t *testing.T) {
	broken := ports.Errorf(ports.ErrUnavailable, "broken")
	for _, how := range []string{"error", "panic"} {
		failed := map[string]bool{}
		for n := int64(0); !failed["audit success"]; n++ {
			w := newWorld(t, smallGroups)
			var calls atomic.Int64
			var victim string
			w.intercept(func(call string) error {
				if calls.Add(1)-1 != n {
					return nil
				}
				if victim = call; how == "panic" {
					panic("secret")
				}
				return broken
			})
			result, err := w.Write(t.Context(), batchOf(users, userRows), w.path("dir/f"), app.WriteOptions{Contract: users})
			failed[victim], failed[strings.Fields(victim)[0]] = true, true // wraps come in any order
			if victim == "store.ReadTail" && failed["store.Commit"] {      // the last look at what is suppressed
				if err != nil || !w.warned("an erasure may have begun") || w.warned("secret") {
					t.Fatalf("%s after the commit gave %v and the warnings %s", how, err, &w.warnings)
				}
				continue
			}
			if err == nil || strings.Contains(err.Error(), "secret") || (how == "error" && !errors.Is(err, broken)) {
				t.Fatalf("%s in %s gave %v", how, victim, err)
			}
			if committed := victim == "audit success"; committed != (result != nil) || committed != (w.files() != nil) {
				t.Fatalf("%s in %s gave result %v and left %q", how, victim, result, w.files())
			}
		}
		for _, call := range []string{"registry.Contract", "registry.Policy", "audit intent", "kms.Wrap", "store.Create", "store.Write", "store.Commit"} {
			if !failed[call] {
				t.Errorf("%s was never failed", call)
			}
		}
	}
}

func TestKeysAreReused(t *testing.T) {
	var elapsed atomic.Int64
	w := newWorld(t, func(c *app.Config) { c.Now = func() time.Time { return time.Unix(1e9, elapsed.Load()) } })
	// write returns the wrapped data keys that the file holds.
	write := func(name string, opts app.WriteOptions) (keys []string) {
		opts.Contract = users
		must(w.Write(t.Context(), batchOf(users, userRows), w.path(name), opts))
		for _, rest := range strings.Split(string(must(os.ReadFile(w.path(name)))), `"wrappedDEK":"`)[1:] {
			keys = append(keys, rest[:strings.IndexByte(rest, '"')])
		}
		return keys
	}
	expectWraps := func(when string, want int) {
		t.Helper()
		if a, b := w.count("kms.Wrap default"), w.count("kms.Wrap hr"); a != want || b != want {
			t.Errorf("%s: %d and %d wraps, want %d for each master key", when, a, b, want)
		}
	}
	var wg sync.WaitGroup
	for i := range 100 {
		wg.Go(func() { write(fmt.Sprint(i), app.WriteOptions{}) })
	}
	wg.Wait()
	expectWraps("100 writers at once", 1)

	first := write("f", app.WriteOptions{})
	elapsed.Store(int64(14 * time.Minute))
	if again := write("f", app.WriteOptions{}); len(first) != 3 || !slices.Equal(first, again) {
		t.Errorf("within the lifetime got %q, then %q", first, again)
	}
	expectWraps("within the lifetime", 1)
	for i, opts := range []app.WriteOptions{{Purpose: "other"}, {UserContext: "other"}, {}} {
		if i == 2 {
			elapsed.Store(int64(16 * time.Minute))
		}
		if keys := write("f", opts); slices.ContainsFunc(keys, func(k string) bool { return slices.Contains(first, k) }) {
			t.Errorf("case %d shares a data key", i)
		}
		expectWraps(fmt.Sprint("case ", i), 2+i)
	}

	for i := range 100 {
		w.expectRows(fmt.Sprint(i), app.ReadOptions{}, userRows)
	}
	if n := w.count("kms.Unwrap"); n != 2 {
		t.Errorf("%d unwraps for 100 files under 2 master keys", n)
	}
}

func TestTheRegistryWins(t *testing.T) {
	w := newWorld(t)
	t.Chdir(t.TempDir())
	weak := parseContract(`{"name": "id", "type": "int64"}, {"name": "email", "type": "string"}, {"name": "salary", "type": "int32"}`)
	write := func(opts app.WriteOptions) (*app.WriteResult, error) {
		return w.Write(t.Context(), batchOf(users, userRows), w.dir+"/a/../lake/f", opts)
	}
	_, err := write(app.WriteOptions{})
	expectError(t, err, contract.ErrNoContract)

	if err := os.WriteFile(contract.FileName, must(weak.MarshalJSON()), 0o600); err != nil {
		t.Fatal(err)
	}
	if r := must(write(app.WriteOptions{})); r.ContractOrigin != contract.FromWorkingDirectory || r.FooterKeyID != "" || w.count("kms") != 0 {
		t.Errorf("got %+v after %d KMS calls", r, w.count("kms"))
	}
	strict := must(policy.Parse([]byte(`{"encryption": {"required_columns": ["EMAIL"]}}`)))
	if r := must(write(app.WriteOptions{Contract: weak, Policy: strict})); r.ContractOrigin != contract.FromCaller || len(r.Encrypted) != 1 {
		t.Errorf("got %+v", r)
	}
	must(w.PublishContract(t.Context(), users, w.path("lake")))
	if r := must(write(app.WriteOptions{Contract: weak})); r.ContractOrigin != contract.FromRegistry || len(r.Encrypted) != 2 || !strings.Contains(w.warnings.String(), "ignored") {
		t.Errorf("got %+v and warnings %q", r, w.warnings.String())
	}
	if want := "write refused"; w.outcomes()[0] != want {
		t.Errorf("the audit log has %q, want %q first", w.outcomes(), want)
	}
}

func TestAnImplicitKMSServesLocalTargetsOnly(t *testing.T) {
	w := newWorld(t, func(c *app.Config) { c.LocalTargetsOnly, c.Stores["s3"] = true, c.Stores["file"] })
	_, err := w.Write(t.Context(), batchOf(users, userRows), "s3://lake/f", app.WriteOptions{Contract: users})
	expectError(t, err, ports.ErrInvalid, "kms.provider")
	if n := w.count("kms") + w.count("store"); n != 0 {
		t.Errorf("%d calls were made", n)
	}
}

func TestALinkIsNoWayRoundTheRegistry(t *testing.T) {
	w := newWorld(t)
	must(w.PublishContract(t.Context(), users, w.path("lake")))
	if err := errors.Join(os.Mkdir(w.path("lake"), 0o700), os.Symlink("lake", w.path("alias"))); err != nil {
		t.Fatal(err)
	}
	if r := w.put("alias/new/f", parseContract(`{"name": "id", "type": "int64"}`), `{"id": 1}`); r.ContractOrigin != contract.FromRegistry {
		t.Errorf("got %+v", r)
	}
}

func TestWhatMayBeSecretStaysOutOfTheAuditLog(t *testing.T) {
	w := newWorld(t)
	opts := app.WriteOptions{Contract: parseContract(`{"name": "s", "type": "struct", "fields": [{"name": "a", "type": "int8"}]}`)}
	_, err := w.WriteFrom(t.Context(), app.Source{URI: "https://host.invalid/b/a.csv?signature=SECRET"}, w.path("f"), opts)
	expectError(t, err, ports.ErrInvalid, "query")
	keyedByData := parseContract(`{"name": "s", "type": "struct", "fields": [{"name": "SECRET@x", "type": "int8"}, {"name": "SECRET", "type": "int8"}]}`)
	_, err = w.Write(t.Context(), batchOf(keyedByData, `{}`), w.path("f"), opts)
	if strings.Contains(err.Error(), "SECRET@x") || strings.Contains(fmt.Sprint(w.records), "SECRET") {
		t.Errorf("got %v and records %v", err, w.records)
	}
}
