//go:build unix

package file

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/holonomy-go/holonomy/ports"
)

func (s sandbox) startReplacement(name, content string) ports.Upload {
	s.Helper()
	object, _, err := store.ReadTail(s.Context(), s.at(name), 1)
	s.is(err, nil)
	u, err := New().CreateReplacement(s.Context(), s.at(name), object.Version)
	s.is(err, nil)
	_, err = u.Write([]byte(content))
	s.is(err, nil)
	return u
}

// lock holds a directory's lock as another process would.
func (s sandbox) lock(dir string, exclusive bool) (unlock func()) {
	s.Helper()
	unlock, err := tryLock(s.path(dir), exclusive)
	s.is(err, nil)
	return unlock
}

// rivals are the calls that take the name d/x from its file.
var rivals = map[string]func(sandbox, context.Context) error{
	"delete":    func(s sandbox, ctx context.Context) error { return store.Delete(ctx, s.at("d/x")) },
	"move away": func(s sandbox, ctx context.Context) error { return store.Move(ctx, s.at("d/x"), s.at("y")) },
	"move onto": func(s sandbox, ctx context.Context) error { return store.Move(ctx, s.at("y"), s.at("d/x")) },
	"commit": func(s sandbox, ctx context.Context) error {
		u := s.start(ctx, "d/x", "rival", false)
		return errors.Join(u.Commit(), u.Abort())
	},
}

func TestAReplacementKeepsTheModeAndTheLink(t *testing.T) {
	s := newSandbox(t)
	s.put("d/x", "old")
	s.is(os.Chmod(s.path("d/x"), 0o606), nil)
	s.is(os.Symlink("d/x", s.path("link")), nil)
	s.is(s.startReplacement("link", "new").Commit(), nil)
	s.holds("d/", "d/x=new", "link@")
	info, err := os.Stat(s.path("d/x"))
	s.is(err, nil)
	if info.Mode().Perm() != 0o606 {
		t.Errorf("the mode is %v", info.Mode())
	}

	u := s.startReplacement("link", "newer")
	s.is(store.Delete(t.Context(), s.at("link")), nil)
	s.is(u.Commit(), ports.ErrChanged)
	s.is(u.Abort(), nil)
	s.holds("d/", "d/x=new")
}

func TestAReplacementDoesNotBringBackItsDirectory(t *testing.T) {
	s := newSandbox(t)
	s.put("d/x", "old")
	u := s.startReplacement("d/x", "new")
	s.is(os.RemoveAll(s.path("d")), nil)
	s.is(u.Commit(), ports.ErrChanged)
	s.is(u.Abort(), nil)
	s.holds()
}

func TestAnAbandonedReplacementCanBeSwept(t *testing.T) {
	s := newSandbox(t)
	s.put("x", "old")
	u := s.startReplacement("x", "new")
	s.lists("", "x")
	for left, err := range store.ListUnfinished(t.Context(), s.root) {
		s.is(err, nil)
		s.is(store.Discard(t.Context(), left), nil)
	}
	s.is(u.Commit(), ports.ErrUnavailable)
	s.holds("x=old")
}

// The tests of waiting run on a false clock.
func TestRivalsWaitForAReplacementButNotForAnotherProgram(t *testing.T) {
	for name, rival := range rivals {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSandbox(t)
				s.put("d/x", "old")
				s.put("y", "other")
				u := s.startReplacement("d/x", "new")
				defer s.lock("d", true)()
				ctx, cancel := context.WithTimeout(t.Context(), 100*lockPause)
				defer cancel()
				s.is(rival(s, ctx), context.DeadlineExceeded)
				s.is(u.Abort(), nil)
				s.holds("d/", "d/x=old", "y=other")
				s.is(rival(s, t.Context()), nil)
			})
		})
	}
}

func TestAReplacementChecksOnlyOnceItHasTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSandbox(t)
		s.put("d/x", "old")
		u := s.startReplacement("d/x", "new")
		unlock := s.lock("d", false)
		committed := make(chan error)
		go func() { committed <- u.Commit() }()
		synctest.Wait()
		s.is(store.Delete(t.Context(), s.at("d/x")), nil)
		unlock()
		s.is(<-committed, ports.ErrChanged)
		s.is(u.Abort(), nil)
		s.holds("d/")
	})
}

func TestARivalIsNeverUndone(t *testing.T) {
	for name, rival := range rivals {
		s := newSandbox(t)
		for range 25 {
			s.put("d/x", "old")
			s.put("y", "other")
			u := s.startReplacement("d/x", "new")
			var err error
			var replacing sync.WaitGroup
			replacing.Go(func() { err = errors.Join(u.Commit(), u.Abort()) })
			s.is(rival(s, t.Context()), nil)
			replacing.Wait()
			if err != nil {
				s.is(err, ports.ErrChanged)
			}
			if data, _ := os.ReadFile(s.path("d/x")); string(data) == "new" {
				t.Fatalf("the replacement undid the rival's %s", name)
			}
		}
	}
}
