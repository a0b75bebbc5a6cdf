package parallel

import "sync"

// A Progress counts finished steps from any goroutine, and reports them one call at a time.
type Progress struct {
	mu          sync.Mutex
	done, total int
	report      func(done, total int)
}

// NewProgress reports that nothing is done yet. report may be nil.
func NewProgress(total int, report func(done, total int)) *Progress {
	p := &Progress{done: -1, total: total, report: report}
	p.Step()
	return p
}

// Step counts one more.
func (p *Progress) Step() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	if p.report != nil {
		p.report(p.done, p.total)
	}
}
