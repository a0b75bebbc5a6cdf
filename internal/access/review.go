package access

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Stored file is one that is reviewed under today's rules.
type Stored struct {
	// Protection is the one that it has. Its contract has no name if the file records none.
	Protection
	// Directories are the columns whose values are in its path.
	Directories []string
}

// Rules are all that says how a stored file should be protected.
type Rules struct {
	// Contract and Policy may be nil. With no contract, a file's own tags count.
	Contract *contract.Contract
	Policy   *policy.Policy
	// Keys has the default keys, which go only to what has none yet. No rule names them,
	// so a lake whose datasets were written under several is not moved under one.
	Keys KeySettings
	// NewKeys has the master key that is to take the place of each retired one.
	NewKeys map[string]string
}

// The kinds of [Finding].
const (
	Plaintext          = "plaintext"
	WrongKey           = "wrong_key"
	UnprotectedFooter  = "unprotected_footer"
	UnknownColumn      = "unknown_column"
	NoContract         = "no_contract"
	SensitivePartition = "sensitive_partition"
)

// A Finding is one way in which a file falls short of the rules.
type Finding struct {
	Kind, Column, Detail string
}

// IsMendedByRewriting is false for what only a person can put right.
func (f Finding) IsMendedByRewriting() bool {
	return f.Kind == Plaintext || f.Kind == WrongKey || f.Kind == UnprotectedFooter
}

// A Review says what is wrong with a file, and how it should be stored.
type Review struct {
	// Wanted never has in plaintext what the file encrypts. Ask [Review.Check] before writing it.
	Wanted   Protection
	Findings []Finding
	Warnings []string
	// StillNamed are the retired keys that the rules or the settings would go on giving to new files.
	StillNamed []string

	keys     KeySettings
	isSigned bool
}

// Review holds a stored file to the rules.
func (r Rules) Review(f Stored) (*Review, error) {
	v := &Review{Wanted: f.Protection, keys: r.Keys}
	demands := demandsOf(r.Contract)
	isQuarantine := f.FooterKeyID != "" && IsQuarantine(f.Contract.Columns)
	columns := r.classify(f, demands, isQuarantine)
	ruled, _, err := r.Policy.Encryption(columns, "")
	if err != nil {
		return nil, err
	}
	_, v.Warnings, err = r.Policy.Encryption(keepingEncrypted(columns, f.Leaves), "")
	if err != nil {
		return nil, err
	}
	v.StillNamed = r.retiredAmong(ruled)
	v.Wanted.Leaves = make([]policy.LeafKey, len(ruled))
	for i, stored := range f.Leaves {
		v.Wanted.Leaves[i] = r.wantedLeaf(stored, ruled[i])
	}
	if isQuarantine {
		followColumns(v.Wanted.Leaves, ruled)
	}
	for i, stored := range f.Leaves {
		isKnown := r.Contract == nil || isQuarantine || demands[contract.Fold(stored.Path.Key())] != nil
		v.compareLeaf(stored, v.Wanted.Leaves[i], isKnown)
	}
	r.reviewFooter(v, f)
	r.reviewDirectories(v, f, demands)
	r.reviewContract(v, f)
	return v, nil
}

// classify returns the file's columns, with what the rules say of each leaf.
func (r Rules) classify(f Stored, demands demands, isQuarantine bool) []contract.Column {
	columns := cloneColumns(f.Contract.Columns)
	stored := f.Leaves
	for path, c := range contract.Walk(columns) {
		c.Tags, c.Encrypt, c.KeyID = nil, false, ""
		if c.Type.Kind.IsNested() {
			continue
		}
		own := Leaf{Path: path, Tags: stored[0].Tags}
		stored = stored[1:]
		said := demands.on(path)
		c.Encrypt = r.Policy.Requires(demands.withTags(own))
		c.KeyID = said.KeyID
		c.Tags = said.Tags
		if len(c.Tags) == 0 {
			c.Tags = own.Tags
		}
		if isQuarantine && holdsText(path) { // a note has the tags of columns under several keys
			c.Tags = nil
		}
	}
	return columns
}

// keepingEncrypted marks the leaves that are stored encrypted, which stay so whatever the rules say.
func keepingEncrypted(columns []contract.Column, stored []policy.LeafKey) []contract.Column {
	columns = cloneColumns(columns)
	for _, c := range contract.Walk(columns) {
		if !c.Type.Kind.IsNested() {
			c.Encrypt = c.Encrypt || stored[0].Encrypted
			stored = stored[1:]
		}
	}
	return columns
}

func holdsText(note contract.Path) bool { return note[0] == RawNote || note[0] == TextNote }

func cloneColumns(columns []contract.Column) []contract.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i].Children = cloneColumns(columns[i].Children)
	}
	return columns
}

func (r Rules) wantedLeaf(stored, ruled policy.LeafKey) policy.LeafKey {
	wanted := ruled
	if len(wanted.Tags) == 0 {
		wanted.Tags = stored.Tags
	}
	if stored.Encrypted || ruled.Encrypted {
		wanted.Encrypted = true
		wanted.MasterKeyID = r.current(cmp.Or(ruled.MasterKeyID, stored.MasterKeyID, r.Keys.KeyID))
	}
	return wanted
}

func (r Rules) current(keyID string) string { return cmp.Or(r.NewKeys[keyID], keyID) }

// followColumns keeps a quarantine's notes under a key of the sensitive columns whose text they may hold.
func followColumns(wanted, ruled []policy.LeafKey) {
	for i, note := range wanted {
		if !holdsText(note.Path) {
			continue
		}
		var keys []string
		for j, leaf := range wanted {
			isCovered := note.Path[0] == RawNote || leaf.Path[0] == note.Path[1]
			if isCovered && ruled[j].Encrypted && !slices.Contains(noteNames, leaf.Path[0]) {
				keys = append(keys, leaf.MasterKeyID)
			}
		}
		if len(keys) > 0 && !slices.Contains(keys, note.MasterKeyID) {
			wanted[i].MasterKeyID = keys[0]
		}
	}
}

func (v *Review) find(kind, column, format string, args ...any) {
	v.Findings = append(v.Findings, Finding{kind, column, fmt.Sprintf(format, args...)})
}

func (v *Review) compareLeaf(stored, wanted policy.LeafKey, isKnown bool) {
	name := stored.Path.String()
	v.isSigned = v.isSigned || wanted.Encrypted
	switch {
	case wanted.Encrypted && !stored.Encrypted:
		v.find(Plaintext, name, "column %q is plaintext, and the rules encrypt it", name)
	case wanted.MasterKeyID != stored.MasterKeyID:
		v.find(WrongKey, name, "column %q is under key %q, and should be under %q", name, stored.MasterKeyID,
			wanted.MasterKeyID)
	case !wanted.Encrypted && !isKnown:
		v.find(UnknownColumn, name, "column %q is plaintext, and the contract does not know it", name)
	}
}

// reviewFooter signs even a file that has none of the contract's encrypted columns, since a read refuses it otherwise.
func (r Rules) reviewFooter(v *Review, f Stored) {
	isDemanded := r.Contract != nil && slices.ContainsFunc(contract.Leaves(r.Contract.Columns), r.Policy.Requires)
	hasEncrypted := v.isSigned
	v.isSigned = hasEncrypted || isDemanded || f.FooterKeyID != ""
	if !v.isSigned {
		return
	}
	v.Wanted.FooterKeyID = r.current(cmp.Or(f.FooterKeyID, r.Keys.FooterKeyID))
	v.Wanted.EncryptFooter = f.EncryptFooter || r.Keys.EncryptFooter
	switch {
	case f.FooterKeyID == "" && hasEncrypted: // its columns have been reported
	case f.FooterKeyID == "":
		v.find(UnprotectedFooter, "", "it is not signed, and its contract has encrypted columns")
	case f.FooterKeyID != v.Wanted.FooterKeyID:
		v.find(WrongKey, "", "its footer is under key %q, and should be under %q", f.FooterKeyID, v.Wanted.FooterKeyID)
	case f.EncryptFooter != v.Wanted.EncryptFooter:
		v.find(UnprotectedFooter, "", "its footer is plaintext, and the settings encrypt footers")
	}
}

func (r Rules) reviewDirectories(v *Review, f Stored, demands demands) {
	for _, name := range f.Directories {
		leaf := Leaf{Path: contract.Path{name}}
		if i := slices.IndexFunc(f.Partitions, func(c contract.Column) bool { return c.Name == name }); i >= 0 {
			leaf.Tags = f.Partitions[i].Tags
		}
		if r.Policy.Requires(demands.withTags(leaf)) {
			v.find(SensitivePartition, name, "the rules encrypt column %q, and its values are in the directories' "+
				"names; load the rows into a dataset with other partitions", name)
		}
	}
	for _, period := range f.Periods {
		isEncrypted := func(l policy.LeafKey) bool { return l.Encrypted && l.Path[0] == period.Of }
		if slices.ContainsFunc(v.Wanted.Leaves, isEncrypted) {
			v.find(SensitivePartition, period.Column().Name, "column %q is to be encrypted, and its %s is in the "+
				"directories' names; load the rows into a dataset with other partitions", period.Of, period.Unit)
		}
	}
}

func (r Rules) reviewContract(v *Review, f Stored) {
	switch {
	case r.Contract != nil:
		v.Wanted.Contract = &contract.Contract{
			Name: r.Contract.Name, Version: r.Contract.Version, Columns: f.Contract.Columns,
		}
	case f.Contract.Name == "":
		v.find(NoContract, "", "it has no contract, so there is no telling what should be encrypted")
	}
}

// Check refuses to write the wanted file at a location, if a key is missing or would not last.
func (v *Review) Check(at ports.Location) error {
	if !v.isSigned {
		return nil
	}
	if v.Wanted.FooterKeyID == "" || slices.Contains(v.Wanted.KeyIDs(), "") {
		return invalid("it must be encrypted, and a column or the footer has no master key; set kms.key_id")
	}
	return v.keys.mayEncryptFor(at)
}

// CheckNewKeys refuses replacements that a second run would take further.
func CheckNewKeys(newKeys map[string]string) error {
	for old, next := range newKeys {
		if old == "" || next == "" {
			return invalid("a replacement of a key needs both the old key and the new")
		}
		if newKeys[next] != "" {
			return invalid("key %q is both retired and another's replacement; give each old key its last one", next)
		}
	}
	return nil
}

// retiredAmong looks at the keys that the rules give a file's leaves, and at those of the settings.
func (r Rules) retiredAmong(ruled []policy.LeafKey) (keyIDs []string) {
	keyIDs = append(Protection{Leaves: ruled}.KeyIDs(), r.Keys.KeyID, r.Keys.FooterKeyID)
	keyIDs = slices.DeleteFunc(keyIDs, func(id string) bool { return r.NewKeys[id] == "" })
	slices.Sort(keyIDs)
	return slices.Compact(keyIDs)
}

// MayErase refuses a principal who sees a file masked or filtered. The counts
// of an erasure would tell them of values and rows that they may not see.
func (g Grant) MayErase(at ports.Location, f File, columns []contract.Column) error {
	if g.Principal() == "" {
		return nil
	}
	there, err := g.At(at)
	if err != nil {
		return err
	}
	survey := NewSurvey(there)
	survey.Add("the file", f, columns, 0)
	view, err := survey.View(Query{})
	if err != nil {
		return err
	}
	if len(view.Masks) > 0 || view.HidesRows() {
		return denied("principal %q sees this dataset masked or filtered, and so may not erase from it; "+
			"use a role that sees all of it", g.Principal())
	}
	return nil
}
