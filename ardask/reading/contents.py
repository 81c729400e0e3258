"""What one file or array holds of the quantities that are asked for, and of their ingredients."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ardask.core.errors import ArdaskError
from ardask.core.region import Box
from ardask.reading.containers import Container
from ardask.reading.field import Field
from ardask.reading.layout import AbsentError
from ardask.reading.quantities import Quantity
from ardask.reading.recipes import Levels, leading, recipes_for, shared_levels


@dataclass(frozen=True)
class Request:
    quantities: tuple[Quantity, ...]
    var: str | None  # the first quantity's variable, if the user named it
    box: Box

    def fields(self, container: Container) -> dict[Quantity, Field]:
        """There is one that is no flag, or else an error. Ingredients are sought only for what is not there whole."""
        fields: dict[Quantity, Field] = {}
        errors: list[ArdaskError] = []
        first = self.quantities[0]
        for quantity, recipes in recipes_for(self.quantities, self.var).items():
            for needs, parts in (((quantity,), (quantity,)), *((one.needs, one.ingredients) for one in recipes)):
                for part in (one for one in parts if one not in fields):
                    try:
                        fields[part] = Field(container, part, self.var if part == first else None, self.box)
                    except ArdaskError as error:
                        if (quantity == first or part.is_flag) and not isinstance(error, AbsentError):
                            raise
                        errors.append(error)
                if set(needs) <= fields.keys():
                    break
        if all(one.is_flag for one in fields):
            raise next((error for error in errors if not isinstance(error, AbsentError)), errors[0])
        return fields

    def lead(self, fields: Mapping[Quantity, Field]) -> Field | None:
        """The first quantity's field, or its first ingredient's."""
        return next((fields[one] for one in leading(self.quantities) if one in fields), None)

    def choose(self, held: Collection[Quantity], levels: Mapping[Quantity, Levels]) -> tuple[set[Quantity], Levels]:
        """Of all that an input holds, what is to be used, and on which levels."""
        used: set[Quantity] = set()
        shared: Levels = ()
        for quantity, recipes in recipes_for(self.quantities, self.var).items():
            own = {quantity} & set(held)
            for recipe in recipes:
                if not recipe.on_levels:
                    own |= set(recipe.needs) & set(held)
                elif not own and recipe.needs[0] in held:
                    try:
                        shared = shared_levels(levels.values())
                    except ArdaskError:
                        if quantity == self.quantities[0]:
                            raise
                    else:
                        own = set(recipe.reads) & set(held)
            used |= own
        return used, shared
