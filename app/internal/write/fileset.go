package write

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// A fileSet keeps track of files that stand or fall together. It is safe for concurrent use.
type fileSet struct {
	mu        sync.Mutex
	open      map[*File]Place
	committed []Place
}

func (s *fileSet) create(ctx context.Context, plan Plan, place Place) (*File, error) {
	f, err := Create(ctx, plan, place)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*File]Place{}
	}
	s.open[f] = place
	return f, nil
}

func (s *fileSet) commit(f *File) (Written, error) {
	written, err := f.Commit()
	if err != nil {
		return Written{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = append(s.committed, s.open[f])
	delete(s.open, f)
	return written, nil
}

// discard removes every file, even if ctx is done. No other goroutine may be writing one.
func (s *fileSet) discard(ctx context.Context) (first error) {
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	for f := range s.open {
		first = cmp.Or(first, f.Abort())
	}
	for _, place := range s.committed {
		first = cmp.Or(first, place.Store.Delete(ctx, place.At))
	}
	s.open = nil
	s.committed = nil
	return first
}
