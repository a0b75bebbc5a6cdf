package lake

import (
	"path"
	"strings"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/domain/partition"
)

// changesDir is where a Delta table keeps copies of the rows that were changed.
const changesDir = "_change_data/"

var _, deltaFormat = snapshot.TableOf(delta.Dir)

// A layout tells, from the names in one listing, where each dataset begins.
type layout struct {
	sizes map[string]int64
	// tables has the format of each directory that is a table, or "" for one with Holonomy's own files.
	tables map[string]string
}

func (l layout) note(name string, size int64) {
	l.sizes[name] = size
	if dir, format := snapshot.TableOf(name); format != "" {
		l.tables[dir] = format
	}
	if at := strings.Index("/"+name, "/"+jobstate.OwnDir); at >= 0 && !l.isRoot(name[:at]) {
		l.tables[name[:at]] = ""
	}
}

func (l layout) isRoot(dir string) bool {
	_, isMarked := l.tables[dir]
	return isMarked
}

// rootOf returns the directory of a file's dataset. Each directory is one, unless it
// is a partition or a part of a table. A hidden one, such as a quarantine, stands apart.
func (l layout) rootOf(name string) string {
	root, rest := l.nearestMarked(name)
	for _, own := range []string{jobstate.OwnDir, delta.Dir, changesDir, ".hoodie/"} {
		if l.isRoot(root) && strings.HasPrefix(rest, own) {
			return root
		}
	}
	dir, _ := path.Split(rest)
	if l.tables[root] != "" && !partition.Hidden(dir) {
		return root
	}
	for part := range strings.SplitAfterSeq(dir, "/") {
		if strings.Contains(part, "=") {
			break
		}
		root += part
	}
	return root
}

func (l layout) nearestMarked(name string) (root, rest string) {
	root, _ = path.Split(name)
	for root != "" && !l.isRoot(root) {
		root, _ = path.Split(strings.TrimSuffix(root, "/"))
	}
	return root, name[len(root):]
}
