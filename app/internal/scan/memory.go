package scan

import "context"

// What one read may hold. The budgets belong to the read and not to the Engine,
// so that a reader who pauses cannot stall the others.
const (
	// fetchBudget bounds the bytes that are fetched and not yet decoded.
	fetchBudget = 96 << 20
	// groupsAtOnce is the most row groups that are decoded together.
	groupsAtOnce = 4
)

type budgets struct {
	// footers bounds those that are kept from the planning of a read until their turn. The rest are fetched again.
	footers int64
	// group is one row group's share of fetchBudget.
	group int64
	// batchesAhead is how far a row group is decoded ahead of the caller.
	batchesAhead int
	// bloomFilters bounds those that are in memory at once.
	bloomFilters int64
	// indexedAhead is how many row groups' indexes are consulted at once.
	indexedAhead int
}

func budgetsOf(opts Options) budgets {
	if opts.Shared != nil {
		return budgets{footers: 1 << 20, group: 16 << 20, batchesAhead: 1, bloomFilters: 4 << 20, indexedAhead: 4}
	}
	return budgets{footers: 128 << 20, group: 48 << 20, batchesAhead: 4, bloomFilters: 32 << 20, indexedAhead: 32}
}

// Memory is asked before a row group is fetched, and told once its rows are delivered.
// When a run ends early, its owner must give back the rest.
type Memory interface {
	Take(ctx context.Context, bytes int64) error
	Give(bytes int64)
}

func (s *Scan) takeShared(ctx context.Context, t *task) error {
	if s.opts.Shared == nil {
		return nil
	}
	t.shared = t.weight + t.bytesToDecode()
	return s.opts.Shared.Take(ctx, t.shared)
}

func (s *Scan) giveShared(t *task) {
	if s.opts.Shared != nil {
		s.opts.Shared.Give(t.shared)
	}
}

// bytesToDecode is an estimate, since a footer gives the size of neither a page nor a decoded value.
func (t *task) bytesToDecode() int64 {
	const (
		// Writers end a page, and a dictionary, at about 1 MiB.
		pageAndDictionary = 2 << 20
		// A batch of 4 MiB is being delivered, one waits, and one is being made with its masked copy.
		batchesAlive = 16 << 20
		usualValue   = 64
	)
	var pages, decoded int64
	for _, c := range t.chunks {
		pages += min(c.UncompressedLength(), pageAndDictionary)
		decoded += min(c.UncompressedLength(), batchesAlive)
	}
	rows := min(t.file.Footer.GroupRows(t.group), batchesAlive)
	decoded += rows * int64(len(t.chunks)+1) * usualValue
	return pages + min(2*decoded, batchesAlive)
}

// footprint is about what an open file takes in memory.
func (f *openFile) footprint() int64 {
	const parsedSize = 6 // times a footer's bytes, roughly
	return int64(len(f.Tail)) + parsedSize*f.FooterBytes
}

// Footprint is about what a scan holds besides its row groups: the list of files, some footers and Bloom filters.
func (s *Scan) Footprint() int64 {
	const bytesForEachName = 512
	d := s.dataset
	files := int64(len(d.files))
	size := files*bytesForEachName + max(d.keptBytes, min(files, footersAhead)*d.largestFooter)
	if s.readsLess() {
		size += min(s.budgets.bloomFilters, d.largestFile*files)
	}
	return size
}
