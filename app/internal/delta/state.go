package delta

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// A Head is what a table is, apart from its files.
type Head struct {
	Protocol Protocol
	Metadata Metadata
}

// A State is a table at one version. It belongs to one goroutine at a time.
type State struct {
	// Version is -1 if there is no table yet.
	Version int64
	Head
	// Files and Tombstones are by the file's name below the table.
	Files      map[string]*Add
	Tombstones map[string]*Remove
	Domains    map[string]string

	txns map[string]*Txn
	// latest is the log file that Version was read from. It may be a stray, unless anchor has been found there since.
	anchor, latest anchor
}

func newState() *State {
	return &State{
		Version: -1, Files: map[string]*Add{}, Tombstones: map[string]*Remove{},
		Domains: map[string]string{}, txns: map[string]*Txn{},
	}
}

// Exists reports whether there is a table.
func (s *State) Exists() bool { return s.Version >= 0 }

// Names returns the files' names, oldest first.
func (s *State) Names() []string {
	return slices.SortedFunc(maps.Keys(s.Files), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.Files[a].ModificationTime, s.Files[b].ModificationTime), strings.Compare(a, b))
	})
}

// apply takes the actions of one commit, whose order means nothing.
func (l *Log) apply(s *State, actions []Action) {
	for _, a := range actions {
		if a.Remove != nil {
			name, _ := l.NameOf(a.Remove.Path)
			delete(s.Files, name)
		}
	}
	for _, a := range actions {
		l.put(s, a)
	}
}

// put takes no file away. In a checkpoint, a tombstone with a live file's path is for one of its deletion vectors.
func (l *Log) put(s *State, a Action) {
	if a.Add != nil {
		name, _ := l.NameOf(a.Add.Path) // one that leads outside is refused if it is still there at the end
		s.Files[name] = a.Add
		delete(s.Tombstones, name)
	}
	if a.Remove != nil {
		name, _ := l.NameOf(a.Remove.Path)
		if s.Files[name] == nil {
			s.Tombstones[name] = a.Remove
		}
	}
	if a.Protocol != nil {
		s.Protocol = *a.Protocol
	}
	if a.Metadata != nil {
		s.Metadata = *a.Metadata
	}
	if a.Txn != nil {
		s.txns[a.Txn.AppID] = a.Txn
	}
	if a.Domain != nil && a.Domain.Removed {
		delete(s.Domains, a.Domain.Name)
	} else if a.Domain != nil {
		s.Domains[a.Domain.Name] = a.Domain.Configuration
	}
}

func (h Head) isComplete() bool { return h.Protocol.MinReaderVersion >= 1 && h.Metadata.Schema != "" }

// check refuses a state that we cannot read rightly.
func (l *Log) check(s *State) error {
	if err := s.Protocol.checkReadable(); err != nil {
		return err
	}
	if !s.isComplete() {
		return damaged("its log has no protocol or no schema")
	}
	if provider := s.Metadata.Format.Provider; provider != "" && provider != "parquet" {
		return unsupported("its files have the format %q, and only parquet is read", provider)
	}
	for name, add := range s.Files {
		if add.DeletionVector != nil {
			return lacking("reading", "deletionVectors")
		}
		if strings.HasPrefix(name, outside) {
			return ports.Errorf(ports.ErrInvalid, "its log names a file outside the table, %q, as a shallow clone's "+
				"does; such a file is never read, so copy the table in full", redacted(add.Path))
		}
	}
	return nil
}

// outside begins the stand-in for a name that is not below the table. No real name has a NUL.
const outside = "\x00"

// NameOf returns the name below the table that a path in the log stands for.
func (l *Log) NameOf(reference string) (name string, isInside bool) {
	name, err := url.PathUnescape(reference)
	if err != nil {
		return outside + reference, false
	}
	first, _, _ := strings.Cut(reference, "/")
	if first == "" || (strings.HasSuffix(first, ":") && first != reference) { // an absolute path, or a URI
		name = l.below(name)
	}
	isClean := name == path.Clean(name) && !strings.ContainsAny(name, "\x00\\")
	if !isClean || name == "." || strings.HasPrefix(name+"/", "../") || path.IsAbs(name) {
		return outside + reference, false
	}
	return name, true
}

// below returns "" for a URI that is not below the table.
func (l *Log) below(uri string) string {
	roots := []string{l.Root.Scheme + "://" + l.Root.Host}
	switch l.Root.Scheme {
	case "file":
		roots = append(roots, "file:", "")
	case "s3":
		roots = append(roots, "s3a://"+l.Root.Host)
	}
	for _, root := range roots {
		if name, ok := strings.CutPrefix(uri, root+l.Root.Path); ok {
			return name
		}
	}
	return ""
}

// redacted leaves out what may be a credential.
func redacted(reference string) string {
	reference, _, _ = strings.Cut(reference, "?")
	return reference[strings.LastIndex(reference, "@")+1:]
}

// PathOf is the reverse of [Log.NameOf].
func PathOf(name string) string {
	return strings.NewReplacer(":", "%3A", "+", "%2B").Replace((&url.URL{Path: name}).EscapedPath())
}

func damaged(format string, args ...any) error {
	return ports.Errorf(ports.ErrCorrupt, format, args...)
}

func unsupported(format string, args ...any) error {
	return ports.Errorf(errors.ErrUnsupported, format, args...)
}
