# Runs against the database that PGHOST, PGUSER and PGDATABASE name.

require "active_record"
require "tempfile"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))
ActiveRecord::Migration.verbose = false

class Order < ActiveRecord::Base; end
class Note < ActiveRecord::Base; end

def schema_rb = ActiveRecord::SchemaDumper.dump(ActiveRecord::Base.connection, StringIO.new).string

def check_ids
  [Order, Note].each do |model|
    model.reset_column_information
    model.connection.reset_pk_sequence!(model.table_name) # as loading fixtures does
    record = model.create!
    raise "#{model} has ID #{record.id}" unless record.id > 2**60 && model.find(record.id) == record
  end
end

migrations = ActiveRecord::MigrationContext.new(File.join(__dir__, "migrate"), ActiveRecord::SchemaMigration)
migrations.migrate
raise "a second run migrated" unless migrations.migrate.empty?

check_ids

# A test database is made from schema.rb.
dumped = schema_rb
Tempfile.create(["schema", ".rb"]) do |file|
  File.write(file, dumped)
  load file.path
end
raise "schema.rb changed to:\n#{schema_rb}" unless schema_rb == dumped

check_ids
puts "Active Record #{ActiveRecord::VERSION::STRING}: ok"
