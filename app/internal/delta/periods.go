package delta

import (
	"encoding/json"

	"github.com/holonomy-go/holonomy/internal/calendar"
)

// PeriodsKey is the table property that lists, as JSON, the partitions that are worked out from other
// columns. Other engines see them as ordinary columns.
const PeriodsKey = "holonomy.periods"

// Periods returns those that [PeriodsKey] lists.
func (m Metadata) Periods() (periods []calendar.Period) {
	// If the list is damaged, a write that does not name its partitions is refused for lacking their columns.
	_ = json.Unmarshal([]byte(m.Configuration[PeriodsKey]), &periods)
	return periods
}
