package jobstate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// QuarantinesDir, below a target, has a note of each quarantine that a job has used for it.
// The note is made before any bad row is staged, so that those of a killed run can be found.
const QuarantinesDir = OwnDir + "quarantines/"

const noteFormat = 1

// A QuarantineNote says where a target's bad rows are.
type QuarantineNote struct {
	Format int `json:"format"`
	// Name is as a [Record] has it.
	Name     string `json:"quarantine"`
	At       string `json:"quarantine_at"`
	TargetAt string `json:"target_at"`
}

// NoteQuarantine returns a note's place and its text.
func NoteQuarantine(target, quarantine ports.Location, name string) (ports.Location, []byte) {
	note := QuarantineNote{noteFormat, name, quarantine.String(), target.String()}
	text, _ := json.Marshal(note) // strings always encode
	return target.Join(QuarantinesDir + shortHash(string(text)) + ".json"), text
}

// ReadQuarantineNote returns one whose locations are sound.
func ReadQuarantineNote(ctx context.Context, store ports.ObjectStore, at ports.Location) (QuarantineNote, error) {
	const mostBytes = 64 << 10
	_, text, err := store.ReadTail(ctx, at, mostBytes)
	if err != nil {
		return QuarantineNote{}, err
	}
	return parseQuarantineNote(text, at)
}

func parseQuarantineNote(text []byte, at ports.Location) (note QuarantineNote, err error) {
	err = json.Unmarshal(text, &note)
	if note.Format > noteFormat {
		return note, ports.Errorf(errors.ErrUnsupported,
			"%s has format %d, and this Holonomy reads up to %d; upgrade it", at, note.Format, noteFormat)
	}
	if err != nil || !isLocation(note.At) || !isLocation(note.TargetAt) {
		return note, ports.Errorf(ports.ErrCorrupt, "%s is damaged; remove it, and run its job again", at)
	}
	return note, nil
}

func isLocation(text string) bool {
	_, err := ports.ParseLocation(text, "")
	return err == nil && strings.Contains(text, "://") // a bare path would depend on the working directory
}

// IsSureOf is false if a target may have been parted from its quarantine:
// the target has moved, or the quarantine is on the disk of whichever machine ran the job.
func (n QuarantineNote) IsSureOf(target ports.Location) bool {
	return n.TargetAt == target.String() && (target.Scheme == "file" || n.LocationFor(target).Scheme != "file")
}

// LocationFor returns the quarantine of a target. One that the job names by a relative path has moved with it.
func (n QuarantineNote) LocationFor(target ports.Location) ports.Location {
	at, _ := ports.ParseLocation(n.At, "")
	then, _ := ports.ParseLocation(n.TargetAt, "")
	if strings.HasPrefix(n.Name, "./") && at.Scheme == "file" && then.Scheme == "file" && target.Scheme == "file" {
		if way, err := filepath.Rel(then.FilePath(), at.FilePath()); err == nil {
			at.Path = path.Join(target.Path, filepath.ToSlash(way))
		}
	}
	return at.Join("")
}

// QuarantineStaging returns the directory, below a quarantine, in which a target stages a source's bad rows.
func QuarantineStaging(id string, target ports.Location) string {
	return StagingDir + id + "-" + shortHash(target.String()) + "/"
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// An Owner knows one target's files in a quarantine that others may share.
type Owner struct {
	// names are the files that its records have, and stagedIDs the sources that it has begun to load.
	names, stagedIDs map[string]bool
	// generations has that of each source's newest record, by the prefix of its id.
	generations map[string]int
	target      string
}

// NewOwner takes a target's sources, and the names of its files below [OwnDir].
func NewOwner(target ports.Location, sources []Source, ownFiles []string) Owner {
	o := Owner{
		names: map[string]bool{}, stagedIDs: map[string]bool{}, generations: map[string]int{},
		target: shortHash(target.String()),
	}
	for _, s := range sources {
		o.generations[s.ID[:min(len(s.ID), PrefixDigits)]] = s.Generation
		o.stagedIDs[s.ID] = true
		for _, m := range s.Files[len(s.DataFiles()):] {
			o.names[m.Staged] = true
			o.names[m.Final] = true
		}
	}
	for _, name := range ownFiles {
		o.stagedIDs[path.Base(path.Dir(name))] = true
	}
	return o
}

var (
	stagedBadRows    = regexp.MustCompile(`^` + StagingDir + `([0-9a-f]+)(?:-([0-9a-f]{16}))?/[^/]*-bad$`)
	publishedBadRows = regexp.MustCompile(`^part-([0-9a-f]{8})-([0-9]{1,9})-[a-z2-7]{12}(?:-t[0-9a-f]{16})?\.parquet$`)
)

// Owns also takes the files of the same sources' older loads, and of attempts that made no record.
func (o Owner) Owns(name string) bool {
	if o.names[name] {
		return true
	}
	if match := stagedBadRows.FindStringSubmatch(name); match != nil {
		return match[2] == o.target || (match[2] == "" && o.stagedIDs[match[1]])
	}
	if match := publishedBadRows.FindStringSubmatch(name); match != nil {
		generation, _ := strconv.Atoi(match[2]) // nine digits fit
		return generation < o.generations[match[1]]
	}
	return false
}
