"""What a file or an array holds of the quantities that are asked for, and how each will be made."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from ardask.core.errors import ArdaskError
from ardask.core.region import Box
from ardask.fields.cube import Cube
from ardask.fields.field import Field
from ardask.fields.grib import Messages
from ardask.fields.levels import Levels
from ardask.fields.lineage import Lineage, of_companion
from ardask.fields.naming import Name, names_in
from ardask.fields.quantities import EAST_IVT, HUMIDITY, NORTH_IVT, Quantity
from ardask.fields.recipes import RECIPES, Recipe, bits_of
from ardask.formats.containers import AbsentError, Container, UnsupportedError
from ardask.formats.messages import GribFile
from ardask.grids.remap import Remapping

# For each quantity that an input has, the recipes for its steps that no file gives whole.
Menu = dict[Quantity, tuple[Recipe, ...]]


@dataclass(frozen=True)
class Contents:
    fields: dict[Quantity, Field]
    errors: dict[Quantity, ArdaskError]  # why each other that was sought is not among them


@dataclass(frozen=True)
class Request:
    quantities: tuple[Quantity, ...]
    var: str | None  # the names that the user gave, as ``var_text`` spells them
    box: Box
    remapping: Remapping

    @cached_property
    def names(self) -> dict[Quantity, Name]:
        return {one: name for one, name in names_in(self.var, self.quantities[0]).items() if one in self.bits}

    @property
    def bits(self) -> dict[Quantity, int]:
        return bits_of(self.quantities)

    def bits_for(self, quantities: Collection[Quantity]) -> int:
        return sum(self.bits[one] for one in set(quantities))

    @cached_property
    def ways(self) -> dict[Quantity, tuple[Recipe | None, ...]]:
        """Each quantity's recipes, best first; None is to read it whole. To name a variable is to choose its way."""
        ways: dict[Quantity, tuple[Recipe | None, ...]] = {}
        for quantity in self.quantities:
            recipes = RECIPES.get(quantity, ())
            named = [recipe for recipe in recipes if set(recipe.needs) & self.names.keys()]
            if quantity in self.names:
                ways[quantity] = (None,)
            elif named:
                ways[quantity] = (named[0],)
            else:
                ways[quantity] = (None, *recipes)
        return ways

    def field(self, file: Container | GribFile, quantity: Quantity) -> Field:
        if isinstance(file, GribFile):
            return Messages(file, quantity, self.names.get(quantity), self.box, self.remapping)
        return Cube(file, quantity, self.names.get(quantity), self.box, self.remapping)

    def contents(self, file: Container | GribFile) -> Contents:
        """Ingredients are sought only for what is not there whole."""
        found = Contents({}, {})
        for quantity, ways in self.ways.items():
            for way in ways:
                for part in way.reads if way else (quantity,):
                    try:
                        if part not in found.fields and part not in found.errors:
                            found.fields[part] = self.field(file, part)
                    except ArdaskError as error:
                        found.errors[part] = error
                if set(way.needs if way else (quantity,)) <= found.fields.keys():
                    break
        return found

    def menu(self, held: Mapping[Quantity, Levels]) -> Menu:
        """The menu of an input that holds these. It lacks the first quantity only if nothing leads to that."""
        menu: Menu = {}
        for quantity, ways in self.ways.items():
            recipes = [way for way in ways if way and set(way.needs) <= held.keys()]
            plain = tuple(recipe for recipe in recipes if not recipe.on_levels)
            if plain or (None in ways and quantity in held):
                menu[quantity] = plain
            elif recipes:
                try:
                    menu[quantity] = (recipes[0].fitted(held),)
                except ArdaskError:
                    if quantity == self.quantities[0]:
                        raise
        if self.quantities[0] not in menu:
            self._refuse_part_of_a_recipe(held)
        elif absent := self.names.keys() - held.keys():
            name = self.names[next(iter(absent))]
            raise ArdaskError(f"no input has a usable {name.variable!r}, which --var names")
        return menu

    def _refuse_part_of_a_recipe(self, held: Collection[Quantity]) -> None:
        for recipe in filter(None, self.ways[self.quantities[0]]):
            has = [part for part in recipe.needs if part in held]
            lacks = [part for part in recipe.needs if part not in held]
            if has:
                error = ArdaskError
                if recipe.on_levels:
                    # Humidity alone is water vapour, and may lie there for that.
                    error = AbsentError if has == [HUMIDITY] else UnsupportedError
                hint = " (relative humidity does not serve)" if lacks[0] == HUMIDITY else ""
                raise error(
                    f"no input has the {lacks[0].title}{hint} that goes with its {has[0].title}; download that too, "
                    f"or name it with --var {lacks[0].role}=NAME"
                )

    def stepping(self, menu: Menu) -> tuple[Quantity, ...]:
        """The first quantity and what it is made from. A time at which any of them is given is a step."""
        first = self.quantities[0]
        return first, *(part for recipe in menu[first] for part in recipe.needs)

    def essential(self, menu: Menu) -> set[Quantity]:
        """The quantities whose faults are the input's. Any other is a companion, such as IVT beside IWV, or unused."""
        first = self.quantities[0]
        return self._sought(first, menu) | {one for one in self.quantities if one.is_flag}

    def sought_beside(self, menu: Menu) -> set[Quantity]:
        return {part for one in self.quantities[1:] for part in self._sought(one, menu)}

    def _sought(self, quantity: Quantity, menu: Menu) -> set[Quantity]:
        """Levels count only if nothing better was found."""
        needs_levels = quantity not in menu or any(recipe.on_levels for recipe in menu[quantity])
        recipes = (way for way in self.ways[quantity] if way and (needs_levels or not way.on_levels))
        return {quantity, *(part for recipe in recipes for part in recipe.reads)}

    def used(self, menu: Menu) -> set[Quantity]:
        whole = {quantity for quantity in menu if None in self.ways[quantity]}
        return whole | {part for recipes in menu.values() for recipe in recipes for part in recipe.reads}

    def turns(self, menu: Menu, along_grid: Collection[bool]) -> bool:
        """Whether its components must be turned to east and north, from what each of their fields says."""
        components = {EAST_IVT, NORTH_IVT} & menu.keys()
        if any(along_grid) and not all(along_grid):
            raise ArdaskError(
                "some of its components are along the grid's axes, and some are eastward and northward; give one kind"
            )
        if any(along_grid) and len(components) == 1:
            raise ArdaskError("its component is along the grid's axes, and only both can be turned; give the other too")
        return any(along_grid) and bool(components)

    def traits(self, menu: Menu) -> Lineage:
        traits: Lineage = {}
        for quantity, recipes in menu.items():
            for recipe in recipes:
                traits |= recipe.traits if quantity == self.quantities[0] else of_companion(recipe.traits)
        return traits
