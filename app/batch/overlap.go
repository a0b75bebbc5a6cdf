package batch

import (
	"strings"

	"github.com/holonomy-go/holonomy/ports"
)

// CheckOverlap refuses jobs that cannot run together, because one reads the target of
// another. It goes by their locations' names, and leaves a wrong location to [Plan].
func CheckOverlap(jobs []Job) error {
	for i, reader := range jobs {
		for j, writer := range jobs {
			if i != j && reader.readsTargetOf(writer) {
				return ports.Errorf(ports.ErrInvalid, "job %s reads the target of job %s, "+
					"and a file's jobs run together; put it in a file of its own", reader.Name, writer.Name)
			}
		}
	}
	return nil
}

func (j Job) readsTargetOf(other Job) bool {
	source, err := j.locate(j.Source)
	if err != nil {
		return false
	}
	target, err := other.locate(other.Target)
	if err != nil {
		return false
	}
	return strings.HasPrefix(source.Join("").String(), target.Join("").String())
}
