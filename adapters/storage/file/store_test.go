package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/ports"
)

var store ports.ObjectStore = New()

type sandbox struct {
	*testing.T
	root ports.Location
}

func newSandbox(t *testing.T) sandbox {
	root, err := ports.ParseLocation(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	return sandbox{t, root}
}

func (s sandbox) at(name string) ports.Location { return s.root.Join(name) }
func (s sandbox) path(name string) string       { return s.at(name).FilePath() }

func (s sandbox) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s sandbox) start(ctx context.Context, name, content string, ifAbsent bool) ports.Upload {
	s.Helper()
	u, err := store.Create(ctx, s.at(name), ports.CreateOptions{IfAbsent: ifAbsent})
	s.is(err, nil)
	_, err = u.Write([]byte(content))
	s.is(err, nil)
	return u
}

func (s sandbox) put(name, content string) {
	s.Helper()
	s.is(s.start(s.Context(), name, content, false).Commit(), nil)
}

// holds compares all that is on disk: "dir/", "file=content" and "link@".
func (s sandbox) holds(want ...string) {
	s.Helper()
	var got []string
	s.is(fs.WalkDir(os.DirFS(s.path("")), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case d.IsDir():
			got = append(got, name+"/")
		case d.Type().IsRegular():
			var data []byte
			data, err = os.ReadFile(s.path(name))
			got = append(got, name+"="+string(data))
		default:
			got = append(got, name+"@")
		}
		return err
	}), nil)
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatal(diff)
	}
}

func (s sandbox) lists(dir string, want ...string) {
	s.Helper()
	var got []string
	for object, err := range store.List(s.Context(), s.at(dir)) {
		s.is(err, nil)
		if read, _, err := store.ReadTail(s.Context(), object.Location, 1); err != nil || !cmp.Equal(read, object) {
			s.Errorf("listed %v, read %v, %v", object, read, err)
		}
		got = append(got, strings.TrimPrefix(object.Location.Path, s.at("").Path))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		s.Fatal(diff)
	}
}

func TestNothingShowsUntilCommit(t *testing.T) {
	s := newSandbox(t)
	long := strings.Repeat("n", 255)
	s.put("old", "1")
	uploads := []ports.Upload{s.start(t.Context(), "old", "2", false), s.start(t.Context(), "a/b/"+long, "3", true)}
	s.lists("", "old")
	_, tail, err := store.ReadTail(t.Context(), s.at("old"), 9)
	if string(tail) != "1" {
		t.Fatalf("got %q, %v", tail, err)
	}
	for _, u := range uploads {
		s.is(u.Commit(), nil)
		s.is(u.Abort(), nil)
		s.is(u.Commit(), errFinished)
	}
	s.holds("a/", "a/b/", "a/b/"+long+"=3", "old=2")
}

func TestAFailedUploadLeavesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*upload, context.CancelFunc){
		"aborted":   func(u *upload, _ context.CancelFunc) { _ = u.Abort() },
		"cancelled": func(_ *upload, cancel context.CancelFunc) { cancel() },
		"a write failed once": func(u *upload, _ context.CancelFunc) {
			working := u.temp
			u.temp = nil
			_, _ = u.Write([]byte("lost"))
			u.temp = working
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.put("old", "1")
			for _, target := range []string{"old", "a/b/new"} {
				ctx, cancel := context.WithCancel(t.Context())
				u := s.start(ctx, target, "2", false)
				spoil(u.(*upload), cancel)
				if _, err := u.Write([]byte("3")); err == nil || u.Commit() == nil {
					t.Error("the upload went on")
				}
				cancel()
				s.is(u.Abort(), nil)
				s.is(u.Abort(), nil)
			}
			s.holds("old=1")
		})
	}
}

func TestIfAbsentHasOneWinner(t *testing.T) {
	s := newSandbox(t)
	var uploads []ports.Upload
	for i := range 16 {
		uploads = append(uploads, s.start(t.Context(), "d/x", fmt.Sprint(i), true))
	}
	var wg sync.WaitGroup
	var winners, winner atomic.Int64
	for i, u := range uploads {
		wg.Go(func() {
			if err := u.Commit(); err == nil {
				winners.Add(1)
				winner.Store(int64(i))
			} else if !errors.Is(err, ports.ErrExists) || u.Abort() != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d uploads won", winners.Load())
	}
	_, err := store.Create(t.Context(), s.at("d/x"), ports.CreateOptions{IfAbsent: true})
	s.is(err, ports.ErrExists)
	s.holds("d/", fmt.Sprint("d/x=", winner.Load()))
}

func TestTargetsThatAreRefused(t *testing.T) {
	s := newSandbox(t)
	s.put("d/x", "1")
	for _, at := range []ports.Location{s.at("d"), s.at("new/"), {Scheme: "s3", Host: "b", Path: s.at("y").Path}} {
		_, err := store.Create(t.Context(), at, ports.CreateOptions{})
		s.is(err, ports.ErrInvalid)
		s.is(store.Move(t.Context(), s.at("d/x"), at), ports.ErrInvalid)
	}
	u := s.start(t.Context(), "late", "2", false)
	s.is(os.Mkdir(s.path("late"), 0o700), nil)
	s.is(u.Commit(), ports.ErrInvalid)
	s.is(u.Abort(), nil)
	s.holds("d/", "d/x=1", "late/")
}

func TestReads(t *testing.T) {
	s, ctx := newSandbox(t), t.Context()
	s.put("d/x", "0123456789")
	s.put("empty", "")
	for n, want := range map[int64]string{3: "789", 10: "0123456789", 1 << 60: "0123456789"} {
		if object, tail, err := store.ReadTail(ctx, s.at("d/x"), n); err != nil || string(tail) != want || object.Size != 10 {
			t.Errorf("the last %d: got %v, %q, %v", n, object, tail, err)
		}
	}
	if object, tail, err := store.ReadTail(ctx, s.at("empty"), 1); err != nil || len(tail) != 0 || object.Version == "" {
		t.Errorf("empty: got %v, %q, %v", object, tail, err)
	}
	for _, name := range []string{"none", "d", "d/", "d/x/y"} {
		_, _, err := store.ReadTail(ctx, s.at(name), 1)
		s.is(err, ports.ErrNotFound)
	}

	object, _, _ := store.ReadTail(ctx, s.at("d/x"), 1)
	p := make([]byte, 4)
	read := func(offset int64) error { return store.ReadRange(ctx, s.at("d/x"), object.Version, offset, p) }
	if err := read(6); err != nil || string(p) != "6789" {
		t.Errorf("got %q, %v", p, err)
	}
	s.is(read(7), ports.ErrInvalid)
	s.is(read(-1), ports.ErrInvalid)
	for range 4 {
		s.put("d/x", "abcdefghij")
		s.is(read(0), ports.ErrChanged)
	}
	s.is(store.Delete(ctx, s.at("d/x")), nil)
	s.is(read(0), ports.ErrChanged)
}

func TestARewriteInPlaceIsNoticed(t *testing.T) {
	s := newSandbox(t)
	s.put("x", "0123")
	f, object, err := open(t.Context(), s.at("x"))
	s.is(err, nil)
	s.is(os.WriteFile(s.path("x"), []byte("abcdef"), 0o600), nil)
	s.is(readAt(f, object.Version, 0, make([]byte, 4)), ports.ErrChanged)
	s.is(f.Close(), nil)
}

func TestList(t *testing.T) {
	s := newSandbox(t)
	for _, name := range []string{"d/.hidden", "d/a", "d/e/100% #?", "d2/b"} {
		s.put(name, name)
	}
	s.lists("d", "d/.hidden", "d/a", "d/e/100% #?")
	s.lists("d2/", "d2/b")
	s.lists("none")
	s.lists("d/a")
	for range store.List(t.Context(), s.root) {
		break // the runtime panics if the iterator goes on
	}
}

func TestMoveAndDelete(t *testing.T) {
	s, ctx := newSandbox(t), t.Context()
	s.put("a", "1")
	s.put("b", "2")
	s.is(store.Move(ctx, s.at("a"), s.at("b")), nil)
	s.is(store.Move(ctx, s.at("b"), s.at("b")), nil)
	s.is(store.Move(ctx, s.at("b"), s.at("d/e/c")), nil)
	s.is(store.Move(ctx, s.at("b"), s.at("f/g")), ports.ErrNotFound)
	s.is(store.Move(ctx, s.at("d"), s.at("f")), ports.ErrNotFound)
	s.holds("d/", "d/e/", "d/e/c=1")
	for _, name := range []string{"d/e/c", "d/e/c", "d/e", "none/x"} {
		s.is(store.Delete(ctx, s.at(name)), nil)
	}
	s.holds("d/", "d/e/")
}

func TestADoneContextStopsEveryCall(t *testing.T) {
	s := newSandbox(t)
	s.put("a", "1")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, createErr := store.Create(ctx, s.at("b"), ports.CreateOptions{})
	_, _, tailErr := store.ReadTail(ctx, s.at("a"), 1)
	var listErr error
	for _, err := range store.List(ctx, s.root) {
		listErr = err
	}
	for _, err := range []error{
		createErr, tailErr, listErr,
		store.ReadRange(ctx, s.at("a"), "v", 0, nil), store.Move(ctx, s.at("a"), s.at("b")), store.Delete(ctx, s.at("a")),
	} {
		s.is(err, context.Canceled)
	}
	s.holds("a=1")
}

func TestErrorsNameTheTargetAndHaveAKind(t *testing.T) {
	s := newSandbox(t)
	temporary := filepath.Join("d", newTemporaryName(temporaryPrefix))
	err := failure("writing", "out.parquet", &fs.PathError{Op: "open", Path: temporary, Err: fs.ErrPermission})
	s.is(err, ports.ErrDenied)
	if want := "writing out.parquet: permission denied"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	s.is(failure("writing", "x", fs.ErrNotExist), ports.ErrUnavailable)
}
