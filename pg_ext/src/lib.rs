//! The `snowflake_id` extension: core's minting algorithm on shared memory and a WAL-logged mark.

mod functions;
mod layouts;
mod mint;
#[allow(unsafe_code)]
mod postgres;
mod refusal;
mod settings;

use pgrx::{extension_sql_file, pg_guard};

pgrx::pg_module_magic!(name, version);

const STATE_SCHEMA: &std::ffi::CStr = c"snowflake_id_state";

// The install script, in order. `cargo xtask` reads this list too.
extension_sql_file!("../sql/install/state.sql", name = "state");
extension_sql_file!("../sql/install/layouts.sql", name = "layouts", requires = ["state"]);
extension_sql_file!("../sql/install/nodes.sql", name = "nodes", requires = ["layouts"]);
extension_sql_file!("../sql/install/layout_equality.sql", name = "equal", requires = ["nodes"]);
extension_sql_file!("../sql/install/layout_epochs.sql", name = "epochs", requires = ["equal"]);
extension_sql_file!("../sql/install/layout_parameters.sql", name = "bound", requires = ["epochs"]);
extension_sql_file!("../sql/install/mint.sql", name = "mint", requires = ["bound"]);
extension_sql_file!("../sql/install/mint_as_node.sql", name = "as_node", requires = ["mint"]);
extension_sql_file!("../sql/install/compute.sql", name = "compute", requires = ["as_node"]);
extension_sql_file!("../sql/install/status.sql", name = "status", requires = ["compute"]);
extension_sql_file!("../sql/install/admin.sql", name = "admin", requires = ["status"]);
extension_sql_file!("../sql/install/convert_columns.sql", name = "columns", requires = ["admin"]);
extension_sql_file!(
    "../sql/install/convert_dependents.sql",
    name = "views",
    requires = ["columns"]
);
extension_sql_file!("../sql/install/convert_plan.sql", name = "plan", requires = ["views"]);
extension_sql_file!("../sql/install/convert_obstacles.sql", name = "checks", requires = ["plan"]);
extension_sql_file!("../sql/install/convert_flows.sql", name = "flows", requires = ["checks"]);
extension_sql_file!("../sql/install/convert_suspects.sql", name = "guess", requires = ["flows"]);
extension_sql_file!("../sql/install/convert.sql", name = "convert", requires = ["guess"]);
extension_sql_file!("../sql/install/partitions_plan.sql", name = "spans", requires = ["convert"]);
extension_sql_file!("../sql/install/partitions.sql", name = "partitions", requires = ["spans"]);
extension_sql_file!("../sql/install/plain_privileges.sql", name = "acl", requires = ["partitions"]);
extension_sql_file!("../sql/install/privileges.sql", name = "privileges", finalize);

#[pg_guard]
extern "C-unwind" fn _PG_init() {
    settings::define();
    postgres::shared_memory::reserve_if_preloading();
}
