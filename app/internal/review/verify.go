package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/lake"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

// The kinds of finding that are not the rules' own.
const (
	Damaged    = "damaged"
	Unreadable = "unreadable"
	NoKey      = "no_key"
	NeedsKey   = "needs_key"
	Statistics = "statistics"
)

// VerifyOptions govern [Verify].
type VerifyOptions struct {
	Reviewer
	Objects *objects.Client
	// Keys is nil if no footer is to be verified.
	Keys datafile.Keys
	Deep bool
	// KeyID, if set, makes a finding of each file that needs that master key.
	KeyID    string
	Progress func(done, total int)
}

// A Finding is about a file, or about a whole dataset.
type Finding struct {
	access.Finding
	At ports.Location
}

// A Dataset is what was found in one, or in its files in one quarantine.
type Dataset struct {
	*lake.Dataset
	// Quarantine is set if the rest is about the bad rows there.
	Quarantine  ports.Location
	Contracts   []string
	Files       int
	Rows, Bytes int64
	Keys        []*KeyUse
	// Plaintext has the leaves that are plaintext in any file.
	Plaintext []string
	Findings  []Finding
	// OtherFiles are not Parquet.
	OtherFiles []ports.Location

	// said has the plaintext leaves, and the findings that are made once for the dataset.
	said map[access.Finding]bool
}

// IsQuarantine reports whether d is about bad rows.
func (d *Dataset) IsQuarantine() bool { return d.Quarantine != ports.Location{} }

// A KeyUse says what a master key protects in a dataset.
type KeyUse struct {
	KeyID   string
	Columns []string

	SignedFooters, EncryptedFooters int

	Files int
}

// A checked file has what is kept of its footer.
type checked struct {
	dataset *Dataset
	file    *lake.File
	// protection has no contract if the footer could not be read.
	protection access.Protection
	contract   string
	rows       int64
	findings   []access.Finding
	isOther    bool
}

// Verify goes on past a file that cannot be read. It fails only if the rules cannot be had.
func Verify(ctx context.Context, found []*lake.Dataset, opts VerifyOptions) (datasets []*Dataset, err error) {
	var files []*checked
	for _, d := range found {
		byQuarantine := map[ports.Location]*Dataset{}
		for _, dir := range append([]ports.Location{{}}, d.Quarantines...) {
			byQuarantine[dir] = &Dataset{Dataset: d, Quarantine: dir, said: map[access.Finding]bool{}}
			datasets = append(datasets, byQuarantine[dir])
		}
		for _, f := range d.Files {
			files = append(files, &checked{dataset: byQuarantine[f.Quarantine], file: f})
		}
	}
	atOnce := opts.Objects.MaxRequests()
	if opts.Deep {
		atOnce = 4 // each reads ahead
	}
	progress := parallel.NewProgress(len(files), opts.Progress)
	for c, err := range parallel.Ahead(ctx, atOnce, parallel.Each(files), opts.check) {
		if err != nil {
			return nil, err
		}
		c.dataset.add(c, opts.KeyID)
		*c = checked{}
		progress.Step()
	}
	for _, d := range datasets {
		if !d.IsQuarantine() {
			d.checkRecords(ctx, opts.Warn)
			d.checkSummaries(datasets)
		}
	}
	return datasets, context.Cause(ctx)
}

func (o VerifyOptions) check(ctx context.Context, c *checked) (*checked, error) {
	opened, err := o.open(ctx, c.file)
	isGone := errors.Is(err, ports.ErrNotFound) && c.file.Role != lake.Live && c.file.Role != lake.Plain
	switch {
	case errors.Is(err, lake.ErrNotParquet), isGone:
		c.isOther = !isGone && !c.file.IsHidden()
		return c, nil
	case err != nil:
		c.findings = []access.Finding{findingOf(err)}
	}
	if opened == nil {
		return c, context.Cause(ctx)
	}
	review, err := o.review(ctx, c.dataset.Dataset, c.file, opened)
	if err != nil {
		return nil, err
	}
	c.protection = opened.Protection()
	c.contract = review.Wanted.Contract.Name
	c.rows = opened.Footer.Rows
	c.findings = append(c.findings, review.Findings...)
	return c, context.Cause(ctx)
}

// open returns what the footer claims along with the error, if only its keys or its pages fail.
func (o VerifyOptions) open(ctx context.Context, f *lake.File) (*datafile.File, error) {
	object, err := f.Open(ctx, o.Objects)
	if err != nil {
		return nil, err
	}
	opened, err := datafile.Open(ctx, object, o.Keys)
	if err != nil {
		opened, _ = datafile.Open(ctx, object, nil)
		return opened, err
	}
	if o.Deep {
		err = rewrite.Authenticate(ctx, opened, o.Keys)
	}
	return opened, err
}

func findingOf(err error) access.Finding {
	f := access.Finding{Kind: Unreadable, Detail: err.Error()}
	if errors.Is(err, ports.ErrCorrupt) {
		f.Kind = Damaged
	} else if errors.Is(err, ports.ErrDenied) {
		f.Kind = NoKey
	}
	return f
}

func (d *Dataset) add(c *checked, wantedKey string) {
	if c.isOther {
		d.OtherFiles = append(d.OtherFiles, c.file.At)
	}
	if c.protection.Contract == nil && c.findings == nil {
		return
	}
	d.Files++
	d.Bytes += c.file.Size
	d.Rows += c.rows
	if c.contract != "" && !slices.Contains(d.Contracts, c.contract) {
		d.Contracts = append(d.Contracts, c.contract)
	}
	d.addKeys(c.protection)
	if wantedKey != "" && slices.Contains(c.protection.KeyIDs(), wantedKey) {
		detail := fmt.Sprintf("it needs key %q", wantedKey)
		c.findings = append(c.findings, access.Finding{Kind: NeedsKey, Detail: detail})
	}
	for _, f := range c.findings {
		if f.Kind != access.SensitivePartition {
			d.Findings = append(d.Findings, Finding{f, c.file.At})
		} else if d.isFirst(f) {
			d.Findings = append(d.Findings, Finding{f, d.Root})
		}
	}
}

func (d *Dataset) isFirst(f access.Finding) bool {
	wasSaid := d.said[f]
	d.said[f] = true
	return !wasSaid
}

func (d *Dataset) addKeys(p access.Protection) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(p.KeyIDs()))) {
		d.useOf(id).Files++
	}
	if p.EncryptFooter {
		d.useOf(p.FooterKeyID).EncryptedFooters++
	} else if p.FooterKeyID != "" {
		d.useOf(p.FooterKeyID).SignedFooters++
	}
	for _, leaf := range p.Leaves {
		name := leaf.Path.String()
		switch {
		case !d.isFirst(access.Finding{Column: name, Detail: leaf.MasterKeyID}):
		case leaf.Encrypted:
			use := d.useOf(leaf.MasterKeyID)
			use.Columns = append(use.Columns, name)
		default:
			d.Plaintext = append(d.Plaintext, name)
		}
	}
}

func (d *Dataset) useOf(keyID string) *KeyUse {
	i := slices.IndexFunc(d.Keys, func(use *KeyUse) bool { return use.KeyID == keyID })
	if i < 0 {
		i = len(d.Keys)
		d.Keys = append(d.Keys, &KeyUse{KeyID: keyID})
	}
	return d.Keys[i]
}

// checkRecords looks at what a dataset keeps beside its files: its log and its job state.
func (d *Dataset) checkRecords(ctx context.Context, warn func(string)) {
	err := d.Err
	if d.Table != nil && err == nil {
		var shows bool
		shows, err = d.Table.LogShowsEncrypted(ctx)
		if shows {
			d.findStatistics(d.Root, "its log has older entries, whose statistics may show an encrypted column")
		}
	}
	if errors.Is(err, errors.ErrUnsupported) {
		warn(fmt.Sprintf("only the files of %s are verified, and not its statistics: %v", d.Root, err))
	} else if err != nil {
		d.Findings = append(d.Findings, Finding{findingOf(err), d.Root})
	}
}

// checkSummaries looks at all the datasets, since a summary tells of every directory below its own.
func (d *Dataset) checkSummaries(all []*Dataset) {
	for _, at := range d.Summaries {
		isShown := func(other *Dataset) bool {
			return !other.IsQuarantine() && len(other.Keys) > 0 && (other == d || lake.Summarizes(at, other.Root))
		}
		if slices.ContainsFunc(all, isShown) {
			d.findStatistics(at, "it repeats its files' statistics, and may show an encrypted column")
		}
	}
}

func (d *Dataset) findStatistics(at ports.Location, detail string) {
	d.Findings = append(d.Findings, Finding{access.Finding{Kind: Statistics, Detail: detail}, at})
}
