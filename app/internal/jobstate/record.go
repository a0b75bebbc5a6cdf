// Package jobstate has the records in which a job notes what it has loaded. A
// directory keeps them as files, and a table in its log.
package jobstate

import (
	"encoding/json"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// Below a directory that is a job's target, each source has a directory of state, named by its id:
//
//	_holonomy/state/<id>/<generation>.json   a record, made only if absent: the moment at which a load counts
//	_holonomy/state/<id>/<generation>.done   its files are all in place
//	_holonomy/staging/<id>/<generation>-<attempt>-<n>
//
// Several targets can share a quarantine, so each stages its bad rows apart. A record that
// says so has format 2. In format 1 the directory has no part for the target.
//
//	_holonomy/staging/<id>-<target>/<generation>-<attempt>-bad
//
// There is no lock. Rival attempts stage files of their own, and the one that
// makes the record wins. Anyone can finish a record, any number of times.
const (
	OwnDir       = "_holonomy/"
	StateDir     = OwnDir + "state/"
	StagingDir   = OwnDir + "staging/"
	RecordSuffix = ".json"
	DoneSuffix   = ".done"
	// MaxRecord is the most bytes that a record has.
	MaxRecord = 256 << 20
	// PrefixDigits of a source's id are in the names of its files. Two sources can have them in common.
	PrefixDigits = 8
	// TableFormat is that of no record. It marks a directory that has become a table, and is never read.
	TableFormat = 3
	// RemovalFormat is that of a record that unloads a source which has vanished.
	RemovalFormat = 4
	// Format is the newest that is read.
	Format = RemovalFormat
)

// A Record is one load of a source.
type Record struct {
	Format int `json:"format"`
	// Generation rises with each record of a source.
	Generation int    `json:"generation"`
	Job        string `json:"job"`
	Source     string `json:"source"`
	// SourceAt and TargetAt are where they were, to tell a moved tree from a namesake in another.
	SourceAt string `json:"source_at"`
	TargetAt string `json:"target_at"`
	// Version tells cheaply that the source is the same. If it differs, SHA256 decides.
	Version     string `json:"version"`
	SHA256      string `json:"sha256"`
	Written     int64  `json:"rows_written"`
	Quarantined int64  `json:"rows_quarantined"`
	Suppressed  int64  `json:"rows_suppressed,omitempty"`
	// Gained is how many more rows those are than the source had, because of a transform. It may be negative.
	Gained int64 `json:"rows_gained,omitempty"`
	// Quarantine is the directory of the last of Files, if rows were quarantined.
	Quarantine string `json:"quarantine,omitempty"`
	// Files has only the quarantine's in a table, whose log knows the others.
	Files []Move `json:"files"`
	// RunID is that of the run which brought this content. A reload brings none.
	RunID string `json:"run_id,omitempty"`
	// Unloaded is set if the source has no rows here: it was removed, or the table
	// was restored to a version without it. It is loaded again once it is found.
	Unloaded bool `json:"unloaded,omitempty"`

	// The rest is for tables alone.

	// TableFiles counts the data files that the load made.
	TableFiles int `json:"table_files,omitempty"`
	// LacksBadRows is set if a restore has brought the record back, which it cannot do for a quarantine's file.
	LacksBadRows bool `json:"lacks_bad_rows,omitempty"`
	// Replaces is the record before this one, if its bad rows may still be in a quarantine.
	Replaces *Record `json:"replaces,omitempty"`
}

// A Move has two names below the target or the quarantine.
type Move struct {
	Staged string `json:"staged"`
	Final  string `json:"final"`
}

var attemptsFile = regexp.MustCompile(`^(?:part-[0-9a-f]{8}-)?[0-9]+-([a-z2-7]{12})[-.]`)

// AttemptOf returns the attempt that made a job's file, or "". It is the same before and after the file's move.
func AttemptOf(name string) string {
	if match := attemptsFile.FindStringSubmatch(path.Base(name)); match != nil {
		return match[1]
	}
	return ""
}

// DataFiles are those in the target.
func (r *Record) DataFiles() []Move {
	if r.Quarantine != "" && len(r.Files) > 0 {
		return r.Files[:len(r.Files)-1]
	}
	return r.Files
}

// Parse reads a source's record, which where names for an error. It takes no name
// on trust, since a record says which files are moved and deleted.
func Parse(text []byte, id, where string) (*Record, error) {
	var r Record
	err := json.Unmarshal(text, &r)
	if r.Format > Format {
		return nil, ports.Errorf(errors.ErrUnsupported,
			"%s has format %d, and this Holonomy reads up to %d; upgrade it",
			where, r.Format, Format)
	}
	if r.Format == TableFormat {
		return nil, ports.Errorf(errors.ErrUnsupported,
			"%s says that its directory is a Delta table, whose log is missing; restore the log", where)
	}
	isReplacedSound := r.Replaces == nil || (len(r.Replaces.Files) == 1 && r.Replaces.namesOwnFiles(id))
	if err != nil || !r.namesOwnFiles(id) || !isReplacedSound {
		return nil, Damaged(where)
	}
	return &r, nil
}

func (r *Record) namesOwnFiles(id string) bool {
	for i, m := range r.Files {
		isBadRows := i == len(r.DataFiles())
		isStaged := strings.HasPrefix(m.Staged, StagingDir+id+"/") ||
			(isBadRows && strings.HasPrefix(m.Staged, StagingDir+id+"-"))
		isFinal := strings.HasPrefix(filepath.Base(m.Final), "part-"+id[:min(len(id), PrefixDigits)]+"-")
		if !isStaged || !isFinal || !filepath.IsLocal(m.Staged) || !filepath.IsLocal(m.Final) {
			return false
		}
	}
	return true
}

// Damaged is the error for a record that cannot be believed.
func Damaged(where string) error {
	return ports.Errorf(ports.ErrCorrupt, "%s is damaged, so there is no telling which rows are loaded; restore it",
		where)
}

// AsReplaced returns what a table's next record must remember of this one, which may be nil.
func (r *Record) AsReplaced() *Record {
	switch {
	case r == nil:
		return nil
	case r.Quarantine == "" && r.Unloaded:
		return r.Replaces
	case r.Quarantine == "":
		return nil
	}
	return &Record{Format: r.Format, Generation: r.Generation, Quarantine: r.Quarantine, Files: r.Files}
}
