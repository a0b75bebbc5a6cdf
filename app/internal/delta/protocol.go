package delta

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The table features that Holonomy adds.
const (
	// OwnFeature is one that no other engine knows. They then read the table and refuse to
	// write it, which keeps their compaction from storing its columns in plaintext.
	OwnFeature     = "holonomyColumnEncryption"
	domainsFeature = "domainMetadata"
	ntzFeature     = "timestampNtz"
)

var (
	readable = []string{ntzFeature, "vacuumProtocolCheck"}
	// writable has features that ask nothing of us, or only when [Head.CheckWritable] finds them in use.
	writable = append([]string{
		OwnFeature, domainsFeature, "appendOnly", "invariants", "checkConstraints", "changeDataFeed",
		"generatedColumns", "identityColumns",
	}, readable...)
	// legacyWriter has what each writer version before 7 adds to those below it.
	legacyWriter = [][]string{
		2: {"appendOnly", "invariants"}, 3: {"checkConstraints"}, 4: {"changeDataFeed", "generatedColumns"},
		5: {"columnMapping"}, 6: {"identityColumns"},
	}
	everydayNames = map[string]string{
		"deletionVectors": "deletion vectors", "columnMapping": "column mapping", "v2Checkpoint": "V2 checkpoints",
		"typeWidening": "type widening", "variantType": "the variant type", "rowTracking": "row tracking",
	}
	featureName = regexp.MustCompile(`^[\w-]{1,64}$`)
)

func lacking(doing string, features ...string) error {
	var names []string
	for _, feature := range features {
		if everyday := everydayNames[feature]; everyday != "" {
			feature = everyday + " (" + feature + ")"
		} else if !featureName.MatchString(feature) {
			feature = fmt.Sprintf("%.64q", feature)
		}
		names = append(names, feature)
	}
	return unsupported("%s it needs %s, which Holonomy lacks; have another engine copy it to a table without that",
		doing, strings.Join(names, " and "))
}

func without(features, known []string) []string {
	return slices.DeleteFunc(slices.Clone(features), func(f string) bool { return slices.Contains(known, f) })
}

func (p Protocol) checkReadable() error {
	features := p.ReaderFeatures
	switch {
	case p.MinReaderVersion == 2:
		features = []string{"columnMapping"}
	case p.MinReaderVersion > 3:
		return unsupported("it needs reader version %d, and Holonomy reads up to 3", p.MinReaderVersion)
	}
	if unknown := without(features, readable); len(unknown) > 0 {
		return lacking("reading", unknown...)
	}
	return nil
}

func (p Protocol) writerFeatures() []string {
	if p.MinWriterVersion >= 7 {
		return p.WriterFeatures
	}
	return slices.Concat(legacyWriter[:max(0, p.MinWriterVersion)+1]...)
}

// IsOurs reports whether only Holonomy may write the table.
func (p Protocol) IsOurs() bool { return slices.Contains(p.writerFeatures(), OwnFeature) }

// Owned returns the protocol under which only Holonomy writes.
func (p Protocol) Owned() Protocol { return p.withWriterFeatures(domainsFeature, OwnFeature) }

func (p Protocol) withWriterFeatures(features ...string) Protocol {
	old := p.writerFeatures()
	if added := without(features, old); len(added) > 0 {
		p.MinReaderVersion = max(1, p.MinReaderVersion)
		p.MinWriterVersion = 7
		p.WriterFeatures = slices.Concat(old, added)
	}
	return p
}

// withNaiveTimestamps returns the protocol for a schema that has a timestamp with no zone.
func (p Protocol) withNaiveTimestamps() Protocol {
	p = p.withWriterFeatures(ntzFeature)
	p.MinReaderVersion = 3
	if !slices.Contains(p.ReaderFeatures, ntzFeature) {
		p.ReaderFeatures = append(slices.Clip(p.ReaderFeatures), ntzFeature)
	}
	return p
}

// CheckWritable refuses a table whose rules a commit of ours could break.
func (h Head) CheckWritable() error {
	if h.Protocol.MinWriterVersion > 7 {
		return unsupported("it needs writer version %d, and Holonomy writes up to 7", h.Protocol.MinWriterVersion)
	}
	unknown := without(h.Protocol.writerFeatures(), writable)
	for key := range h.Metadata.Configuration {
		if strings.HasPrefix(key, "delta.constraints.") {
			unknown = append(unknown, "checkConstraints")
			break
		}
	}
	for feature, mark := range map[string]string{
		"invariants": `"delta.invariants"`, "generatedColumns": `"delta.generationExpression"`,
		"identityColumns": `"delta.identity.`,
	} {
		if strings.Contains(h.Metadata.Schema, mark) {
			unknown = append(unknown, feature)
		}
	}
	if len(unknown) > 0 {
		slices.Sort(unknown)
		return lacking("writing", unknown...)
	}
	return nil
}

func (h Head) isAppendOnly() bool {
	return strings.EqualFold(h.Metadata.Configuration["delta.appendOnly"], "true")
}
